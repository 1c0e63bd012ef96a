// Elimination and substitution on rows that are held in registers.
#pragma once

#include "team.cuh"

#include <utility>

namespace gramlin::detail {

template <int I>
struct Index {
    static constexpr int value = I;
};

// `#pragma unroll` gives up on a large body, and the rows would then fall into local memory.
template <class Body, int... I>
GRAMLIN_INLINE void unrolled(std::integer_sequence<int, I...>, Body body) {
    (body(Index<I>{}), ...);
}

template <class T, int Size>
struct alignas(Size * sizeof(T)) Pack {
    T entries[Size];
};

// values[index], or 0 if there is none. It uses masks, because a chain of selections is compiled to
// an indexed load from local memory.
template <class T, int N>
GRAMLIN_INLINE T pick(const T (&values)[N], int index) {
    Bits<T> picked = 0;
    GRAMLIN_UNROLL
    for (int j = 0; j < N; ++j) picked |= j == index ? same_bits<Bits<T>>(values[j]) : 0;
    return same_bits<T>(picked);
}

// A thread's share of the pivot column.
template <class T, int Slots>
struct Column {
    int step;
    T entry[Slots];
    int position[Slots];

    GRAMLIN_INLINE operator Candidate<T>() const {
        Candidate<T> best;
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) best.consider(entry[k], position[k], step);
        return best;
    }
};

// A thread's slots. A thread alone exchanges its rows; in a group they stay, and change position.
//
// A system of order n < N takes the last n columns and positions, from `first` = N - n on. The
// steps before are skipped, so that the padding costs no arithmetic and changes no bit.
template <class T, int N, int Slots>
struct Rows {
    static constexpr bool IsAlone = Slots == N;
    static constexpr int Phantom = -1;

    T a[Slots][N];
    T inverse[Slots];    // Of the row's pivot.
    int position[Slots]; // Or Phantom.
    int origin[Slots];   // The original row at that position, from 0.

    GRAMLIN_INLINE int position_of(int slot) const {
        return IsAlone ? slot : position[slot];
    }

    // Puts the rows in their original order.
    template <class Team>
    GRAMLIN_INLINE void start(const Team& team, int first) {
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) {
            origin[k] = team.rank + k * team.size;
            position[k] = first + origin[k] < N ? first + origin[k] : Phantom;
        }
    }

    // With `Folded`, y goes from b by original row to L^-1 P b by position.
    template <bool Folded, class Team>
    GRAMLIN_INLINE LUStatus eliminate(const Team& team, const LUConfig<T>& config, int first,
                                      T (&y)[Slots]) {

        unrolled(std::make_integer_sequence<int, N>{}, [&](auto step) {
            constexpr int I = decltype(step)::value;
            if constexpr (IsAlone)
                step_alone<I, Folded>(config, y);
            else if (I >= first)
                step_together<I, Folded>(team, config, y);
        });
        team.sync();
        T pivots[Slots];
        read_diagonal(pivots);
        if constexpr (IsAlone) {
            invert(pivots); // Before any is zeroed, so that the steps' reciprocals serve.
            if (config.refuse_noise_pivots) zero_noise_alone();
            read_diagonal(pivots);
        } else {
            if (config.refuse_noise_pivots) {
                const bool suspect = team.any(may_hold_noise(team, config, pivots));
                if (suspect || Team::SharesBarrier)
                    zero_noise_together(team, first, suspect, pivots);
            }
            invert(pivots);
        }
        return check(team, config, first, pivots);
    }

    GRAMLIN_INLINE void invert(const T (&pivots)[Slots]) {
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k)
            inverse[k] = position_of(k) == Phantom ? 0 : reciprocal(pivots[k]);
    }

    template <class Team>
    GRAMLIN_INLINE LUStatus check(const Team& team, const LUConfig<T>& config, int first,
                                  const T (&pivots)[Slots]) const {
        int fault = Nowhere;
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k)
            if (position_of(k) != Phantom)
                fault = lesser(fault, diagonal_fault(pivots[k], position_of(k) - first, config));
        return status_of(team.least(fault));
    }

    // Solves with the lower triangle (`Forward`) or the upper, whose diagonal is the pivots if
    // `divides` and otherwise ones. The two directions must take turns.
    template <bool Forward, class Team>
    GRAMLIN_INLINE void sweep(const Team& team, int first, bool divides, T (&y)[Slots]) const {

        unrolled(std::make_integer_sequence<int, N>{}, [&](auto step) {
            constexpr int I = Forward ? decltype(step)::value : N - 1 - decltype(step)::value;
            if (I < first) return;
            const T known = broadcast<I>(team, 2 * Forward + I % 2, divides, y);
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k)
                if (Forward ? position_of(k) > I : position_of(k) < I)
                    y[k] = subtract_product(y[k], a[k][I], known);
        });
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) y[k] = finished(k, divides, y);
    }

    // Moves the entries of b as elimination has moved the rows.
    GRAMLIN_INLINE void follow_rows([[maybe_unused]] T (&y)[Slots]) const {
        if constexpr (IsAlone) {
            T moved[N];
            GRAMLIN_UNROLL
            for (int k = 0; k < N; ++k) moved[k] = pick(y, origin[k]);
            GRAMLIN_UNROLL
            for (int k = 0; k < N; ++k) y[k] = moved[k];
        }
    }

    // Gives unknown r to the slot that began with row r, in a system of order N.
    template <class Team>
    GRAMLIN_INLINE void deal_by_position([[maybe_unused]] const Team& team,
                                         [[maybe_unused]] T (&y)[Slots]) const {
        if constexpr (!IsAlone) {
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k)
                if (position[k] != Phantom) team.work[position[k]] = y[k];
            team.sync();
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k)
                if (position[k] != Phantom) y[k] = team.work[origin[k]];
        }
    }

    GRAMLIN_INLINE bool are_finite(const T (&y)[Slots]) const {
        bool finite = true;
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) finite &= position_of(k) == Phantom || is_finite(y[k]);
        return finite;
    }

  private:
    GRAMLIN_INLINE void read_diagonal(T (&pivots)[Slots]) const {
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) pivots[k] = IsAlone ? a[k][k] : pick(a[k], position[k]);
    }

    GRAMLIN_INLINE void zero_noise_alone() {
        GRAMLIN_UNROLL
        for (int k = 1; k < N; ++k) {
            Subtracted<T> subtracted{absolute(a[k][0] * a[0][k])};
            GRAMLIN_UNROLL
            for (int j = 1; j < k; ++j) subtracted.add(a[k][j], a[j][k]);
            if (subtracted.drowns(a[k][k], N)) a[k][k] = 0;
        }
    }

    // No multiplier exceeds 1 / threshold, so a noise pivot lies far below some entry of its column
    // of U. This looks for such an entry among the thread's own, with room for rounding.
    template <class Team>
    GRAMLIN_INLINE bool may_hold_noise(const Team& team, const LUConfig<T>& config,
                                       const T (&pivots)[Slots]) const {
        constexpr T Far = 1 / (4 * N * noise_tolerance<T>(N));
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k)
            if (position[k] != Phantom)
                team.work[position[k]] = Far * config.relative_pivot_threshold * pivots[k];
        team.sync();
        bool found = false;
        GRAMLIN_UNROLL
        for (int j = 1; j < N; ++j) {
            const T limit = absolute(team.work[j]);
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k)
                found |= (unsigned(position[k]) < unsigned(j)) & (absolute(a[k][j]) >= limit);
        }
        return found;
    }

    // Each row passes through the workspace, where later rows find the entry above their pivot.
    // That is rare, so the loop stays rolled: the rows turn full circle, with column i in front at
    // step i. A group that is not `suspect` only meets the barriers.
    template <class Team>
    GRAMLIN_INLINE void zero_noise_together(const Team& team, int first, bool suspect,
                                            T (&pivots)[Slots]) {
        Subtracted<T> subtracted[Slots];
        GRAMLIN_ROLLED
        for (int i = 0; i < N; ++i) {
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k) {
                if (!suspect || position[k] != i) continue;
                if (subtracted[k].drowns(a[k][0], N - first)) a[k][0] = pivots[k] = 0;
                volatile T* published = team.work; // Wider stores would tie up aligned registers.
                GRAMLIN_UNROLL
                for (int j = 1; j < N; ++j) published[j] = a[k][j];
            }
            team.sync();
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k) {
                if (!suspect) continue;
                const T entry = a[k][0];
                if (i >= first && position[k] > i)
                    subtracted[k].add(entry, team.work[position[k] - i]);
                GRAMLIN_UNROLL
                for (int j = 1; j < N; ++j) a[k][j - 1] = a[k][j];
                a[k][N - 1] = entry;
            }
            team.sync();
        }
    }
    GRAMLIN_INLINE T finished(int slot, bool divides, const T (&y)[Slots]) const {
        return divides ? y[slot] * inverse[slot] : y[slot];
    }

    // The unknown at position I, by way of the workspace's element `through`.
    template <int I, class Team>
    GRAMLIN_INLINE T broadcast([[maybe_unused]] const Team& team, [[maybe_unused]] int through,
                               bool divides, const T (&y)[Slots]) const {
        if constexpr (IsAlone) {
            return finished(I, divides, y);
        } else {
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k)
                if (position[k] == I) team.work[through] = finished(k, divides, y);
            team.sync();
            return team.work[through];
        }
    }

    template <class U>
    GRAMLIN_INLINE static void exchange_if(bool condition, U& up, U& down) {
        const U was_up = up, was_down = down;
        up = condition ? was_down : was_up;
        down = condition ? was_up : was_down;
    }

    template <int I, bool Folded>
    GRAMLIN_INLINE void step_alone(const LUConfig<T>& config, T (&y)[Slots]) {
        Candidate<T> best{magnitude(a[I][I]), I, true, a[I][I]};
        GRAMLIN_UNROLL
        for (int r = I + 1; r < N; ++r)
            if (magnitude(a[r][I]) > best.largest)
                best.largest = magnitude(a[r][I]), best.position = r;
        [[maybe_unused]] const int p = best.winner(I, config);
        GRAMLIN_UNROLL
        for (int r = I + 1; r < N; ++r) {
            GRAMLIN_UNROLL
            for (int j = 0; j < N; ++j) exchange_if(p == r, a[I][j], a[r][j]);
            exchange_if(p == r, origin[I], origin[r]);
            if (Folded) exchange_if(p == r, y[I], y[r]);
        }

        GRAMLIN_UNROLL
        for (int r = I + 1; r < N; ++r) {
            a[r][I] *= reciprocal(a[I][I]);
            GRAMLIN_UNROLL
            for (int j = I + 1; j < N; ++j) a[r][j] = subtract_product(a[r][j], a[r][I], a[I][j]);
            if (Folded) y[r] = subtract_product(y[r], a[r][I], y[I]);
        }
    }

    // The pivot row passes through the workspace, with its entry of y as column N.
    template <int I, bool Folded, class Team>
    GRAMLIN_INLINE void step_together(const Team& team, const LUConfig<T>& config, T (&y)[Slots]) {
        constexpr int Size = Team::PackSize, Packs = (N + Folded + Size - 1) / Size;
        Column<T, Slots> own{I, {}, {}};
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) own.entry[k] = a[k][I], own.position[k] = position[k];
        const int p = team.choose(own, I, config);

        auto* published = reinterpret_cast<Pack<T, Size>*>(team.pivot_row(I));
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) {
            position[k] = position[k] == p ? I : position[k] == I ? p : position[k];
            if (position[k] != I) continue;

            GRAMLIN_UNROLL
            for (int c = I / Size; c < Packs; ++c) {
                Pack<T, Size> pack;
                GRAMLIN_UNROLL
                for (int e = 0, j = c * Size; e < Size; ++e, ++j)
                    pack.entries[e] = j < N ? a[k][j] : y[k];
                published[c] = pack;
            }
        }
        team.sync();

        const T pivot_inverse = reciprocal(published[I / Size].entries[I % Size]);
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k)
            if (position[k] > I) a[k][I] *= pivot_inverse;
        GRAMLIN_UNROLL
        for (int c = (I + 1) / Size; c < Packs; ++c) {
            const Pack<T, Size> u = published[c];
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k) {
                // A multiplier of zero would not do for a finished row: it can turn -0 into +0.
                if (position[k] <= I) continue;
                GRAMLIN_UNROLL
                for (int e = 0, j = c * Size; e < Size; ++e, ++j) {
                    if (j > I && j < N) a[k][j] = subtract_product(a[k][j], a[k][I], u.entries[e]);
                    if (Folded && j == N) y[k] = subtract_product(y[k], a[k][I], u.entries[e]);
                }
            }
        }
    }
};

} // namespace gramlin::detail
