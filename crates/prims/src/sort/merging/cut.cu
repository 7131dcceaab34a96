// Finds where each piece of a pass begins in each of the runs that it merges.
//
// The search looks at every step-th key of the runs, and halves the step down to 1. It always holds
// the first of those keys in merged order, and about as many as should lie before the piece. That
// takes one load a run for each step, and a few more to mend their number. The first step is
// as small as the error of a guess allows.
#include "prims/sort/merging/plan.cuh"

namespace ww {

// A team of WAYS lanes, one for each run, makes a cut.
template <class Plan, class Key, class Less, u32 PIECE_ITEMS, u32 WAYS>
struct CutRuns {
  static_assert(WAYS <= WAVE_SIZE);

  struct Params {
    Plan plan;
    Packed less;
    Lodging<Key> keys;
    u32 pass;
    Span<u64> cuts;  // For each piece, the keys of each run that come before it.
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    await_earlier_work();
    const u64 count = params.plan.template piece_count<PIECE_ITEMS>(params.pass) * WAYS;
    const u64 stride = u64(block_count()) * BLOCK_THREADS;
    for (u64 first = u64(block_index()) * BLOCK_THREADS; first < count; first += stride) {
      const u64 own = first + thread_index();
      const Piece piece =
          own < count ? params.plan.template piece<PIECE_ITEMS>(params.pass, own / WAYS) : Piece{};
      if (ballot(piece.passes_left > 0) == 0) continue;
      const u64 taken = cut(params, piece);
      if (own < count) params.cuts[own] = taken;
    }
  }

  static WW_DEVICE u32 way() { return lane_index() % WAYS; }

  static WW_DEVICE u32 votes(bool vote) {
    return u32(ballot(vote) >> (lane_index() - way())) & ~0u >> (32 - WAYS);
  }

  // A key that a run puts forward.
  struct Entrant {
    Key key;
    bool exists;
  };

  struct Winner {
    Key key;
    u32 way;  // It is WAYS if no run has an entrant.
  };

  // The team's last or first entrant. All lanes agree on its way, whatever the comparator does.
  static WW_DEVICE Winner extreme(const Entrant& own, bool wants_last, const Less& less) {
    const u32 entrants = votes(own.exists);
    const Key any = shuffle(own.key, lane_index() - way() + highest_lane(entrants | 1));
    Key best = own.exists ? own.key : any;
    WW_UNROLL
    for (u32 distance = 1; distance < WAYS; distance *= 2) {
      const Key other = shuffle(best, lane_index() ^ distance);
      best = less(other, best) != wants_last ? other : best;
    }
    const u32 tied = votes(own.exists & !(wants_last ? less(own.key, best) : less(best, own.key)));
    const u32 ways = tied != 0 ? tied : entrants;
    return {best, ways == 0 ? WAYS : highest_lane(wants_last ? ways : ways & (0 - ways))};
  }

  // The sum over the team's ways up to this one.
  static WW_DEVICE u64 team_scan(u64 value) {
    WW_UNROLL
    for (u32 distance = 1; distance < WAYS; distance *= 2) {
      const u64 earlier = shuffle_up(value, distance);
      if (way() >= distance) value += earlier;
    }
    return value;
  }

  static WW_DEVICE u64 team_sum(u64 value) {
    WW_UNROLL
    for (u32 distance = 1; distance < WAYS; distance *= 2) {
      value += shuffle(value, lane_index() ^ distance);
    }
    return value;
  }

  // A key that would be at `rank` if the runs were all alike, or that is if they do not overlap,
  // and either rise or fall.
  static WW_DEVICE Key pivot_for(const Piece& piece, const Key* keys, u64 rank, const Less& less) {
    const Range run = piece.run(way());
    const bool follows = way() > 0 && run.size() > 0;
    const bool all_rise = votes(follows && less(keys[0], keys[-1])) == 0;
    const bool all_fall =
        votes(follows && less(*(keys - piece.run_len), keys[run.size() - 1])) == 0;
    const f32 share = f32(rank) / f32(max(piece.group.size(), 1));
    const u64 alike = min(u64(share * f32(run.size())), run.size() - 1);
    const u64 rank_of_first = all_rise ? run.begin - piece.group.begin : piece.group.end - run.end;
    const u64 at = all_rise || all_fall ? rank - rank_of_first : alike;
    // Where all runs are alike, the first has the pivot.
    const u32 owners = votes(at < run.size());
    const u32 owner = highest_lane((owners & (0 - owners)) | 1);
    return shuffle(at < run.size() ? keys[at] : Key{}, lane_index() - way() + owner);
  }

  // A cut near `rank`: the keys before the pivot, and as many that tie with it as `rank` asks for.
  static WW_DEVICE u64 guess(const Piece& piece, const Key* keys, u64 rank, const Less& less) {
    const u64 len = piece.run(way()).size();
    const Key pivot = pivot_for(piece, keys, rank, less);
    // Both searches go together, so that their loads overlap. Without ties they read the same keys.
    u64 below = 0, through_ties = 0;
    for (u64 left = len; left > 0; left /= 2) {
      const u64 low = below + div_ceil(left, 2);
      const u64 high = through_ties + div_ceil(left, 2);
      const Key low_key = keys[low - 1], high_key = keys[high - 1];
      if (less(low_key, pivot)) below = low;
      if (!less(pivot, high_key)) through_ties = high;
    }
    const u64 ties = max(through_ties, below) - below;
    const u64 before_ties = team_sum(below) + team_scan(ties) - ties;
    return below + min(max(rank, before_ties) - before_ties, ties);
  }

  static WW_DEVICE u64 cut(const Params& params, const Piece& piece) {
    const Less less = params.less.template as<Less>();
    const Range run = piece.run(way());
    const Key* keys = params.keys.before(piece.passes_left).data + run.begin;
    const u64 rank = piece.items.begin - piece.group.begin;
    const u64 last_len = piece.run(piece.runs - 1).size();
    // The last of the run's first `count` keys.
    const auto entrant = [&](u64 count) {
      const bool exists = count - 1 < run.size();
      return Entrant{exists ? keys[count - 1] : Key{}, exists};
    };

    // The wave's teams go through the steps together.
    const u64 guessed = guess(piece, keys, rank, less);
    const u64 guessed_rank = team_sum(guessed);
    const u64 error = max(guessed_rank, rank) - min(guessed_rank, rank);
    u32 shifts = 1;
    while (ballot(error >> shifts > 4) != 0) ++shifts;

    u64 taken = guessed >> shifts << shifts;
    u64 steps = team_sum(taken >> shifts);  // Those that the whole team has taken.
    Entrant last = entrant(taken);
    Entrant next = entrant(taken + (u64(1) << shifts));
    for (u32 shift = shifts; shift-- > 0;) {
      const u64 step = u64(1) << shift;
      const Entrant middle = entrant(taken + step);
      const Winner bound = extreme(last, true, less);
      const bool is_before =
          way() < bound.way ? !less(bound.key, middle.key) : less(middle.key, bound.key);
      const bool is_inside = middle.exists & (bound.way < WAYS) & is_before;
      taken += is_inside ? step : 0;
      last = is_inside ? middle : last;
      next = is_inside ? next : middle;
      steps = 2 * steps + popcount(votes(is_inside));

      // On average, a run has half a step of keys past those taken that come before the bound.
      const u64 slack = shift == 0 ? 0 : (piece.runs - 1) / 2;
      const u64 all = (piece.run_len >> shift) * (piece.runs - 1) + (last_len >> shift);
      const u64 wanted = min(max(rank >> shift, slack) - slack, all);
      const bool gives_back = steps > wanted;
      const u32 moves = u32(gives_back ? steps - wanted : wanted - steps);
      for (u32 move = 0; ballot(move < moves) != 0; ++move) {
        const Entrant own = gives_back ? last : next;
        if (extreme(own, gives_back, less).way != way() || move >= moves) continue;
        taken = gives_back ? taken - step : taken + step;
        const Entrant further = entrant(gives_back ? taken : taken + step);
        last = gives_back ? further : own;
        next = gives_back ? own : further;
      }
      steps = wanted;
    }
    return taken;
  }
};

}  // namespace ww
