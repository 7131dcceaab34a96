"""The calls. Each hands its arguments on in the order of its operator in `torch.ops.warpwave`."""
