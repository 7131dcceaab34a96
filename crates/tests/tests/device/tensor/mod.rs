mod contracts;
mod large;
mod pack;
mod quantize;
mod reference;
mod shapes;
mod smoke;
