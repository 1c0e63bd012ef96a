// The six entry points on operands in memory, which DynamicLU and StaticLU both have.
#pragma once

#include "in_memory.cuh"

namespace gramlin::detail {

// Every thread of the group makes the same call, with its own rank. A call starts and ends with a
// barrier. On any failure but InvalidArgument, x is all NaN.
template <class T, class Derived>
class EntryPoints {
  public:
    // Overwrites `a` with L and U, and writes the pivots.
    template <class Sync = Deduced>
    GRAMLIN_INLINE LUStatus factorize(int rank, Strided<T> a, Strided<int> pivots, T* workspace,
                                      Sync&& sync = {}) const {
        return self().with_solver(rank, workspace, sync, [&](auto& solver, auto&) {
            return solver.factorize(square(a, self().order()), pivots);
        });
    }

    // x = A^-1 b from a factorization, whose pivots and diagonal are checked.
    template <class Sync = Deduced>
    GRAMLIN_INLINE LUStatus substitute(int rank, Strided<const T> factors,
                                       Strided<const int> pivots, Strided<const T> b, Strided<T> x,
                                       T* workspace, Sync&& sync = {}) const {
        return substitute_from(rank, factors, pivots, b, x, workspace, sync);
    }

    // The same, with b in x.
    template <class Sync = Deduced>
    GRAMLIN_INLINE LUStatus substitute_inplace(int rank, Strided<const T> factors,
                                               Strided<const int> pivots, Strided<T> x,
                                               T* workspace, Sync&& sync = {}) const {
        return substitute(rank, factors, pivots, x, x, workspace, sync);
    }

    // The same, with that column of the identity for b.
    template <class Sync = Deduced>
    GRAMLIN_INLINE LUStatus substitute_canonical(int rank, Strided<const T> factors,
                                                 Strided<const int> pivots, int column,
                                                 Strided<T> x, T* workspace,
                                                 Sync&& sync = {}) const {
        if (column < 0 || column >= self().order()) return {LUStatus::InvalidArgument};
        return substitute_from(rank, factors, pivots, Canonical<T>{column}, x, workspace, sync);
    }

    // `factorize` and `substitute` in one pass.
    template <class Sync = Deduced>
    GRAMLIN_INLINE LUStatus solve(int rank, Strided<T> a, Strided<int> pivots, Strided<const T> b,
                                  Strided<T> x, T* workspace, Sync&& sync = {}) const {
        return self().with_solver(rank, workspace, sync, [&](auto& solver, auto& team) {
            const LUStatus status = solver.factorize(square(a, self().order()), pivots);
            return conclude(team, status, solver.substitute(b, x), x);
        });
    }

    // `factorize` and `substitute_inplace`, bit for bit, in one pass.
    template <class Sync = Deduced>
    GRAMLIN_INLINE LUStatus solve_inplace(int rank, Strided<T> a, Strided<int> pivots, Strided<T> x,
                                          T* workspace, Sync&& sync = {}) const {
        if (self().config().layout == Layout::RowMajor)
            return solve(rank, a, pivots, x, x, workspace, sync);
        return self().with_solver(rank, workspace, sync, [&](auto& solver, auto& team) {
            bool finite = true;
            const LUStatus status =
                solver.solve_folded(square(a, self().order()), pivots, x, finite);
            return conclude(team, status, finite, x);
        });
    }

  protected:
    // Calls `work(team)` between two barriers.
    template <class Sync, class Work>
    GRAMLIN_INLINE LUStatus with_team(int rank, int threads, T* workspace, Sync& sync,
                                      Work work) const {
        if constexpr (std::is_same<Sync, Deduced>::value) {
            WarpSync deduced(rank, threads);
            return with_team(rank, threads, workspace, deduced, work);
        } else {
            if (rank < 0 || rank >= threads || !workspace) return {LUStatus::InvalidArgument};
            if constexpr (std::is_same<const Sync, const WarpSync>::value)
                if (threads > 1 && !sync.is_valid()) return {LUStatus::InvalidArgument};
            const BarrierTeam<T, Sync> team(self().order(), rank, threads, workspace, sync);
            team.sync();
            const LUStatus status = work(team);
            team.sync();
            return status;
        }
    }

    // On the host, a caller with no barrier is the whole group.
    template <class Sync>
    GRAMLIN_INLINE static constexpr bool works_alone() {
#ifdef __CUDA_ARCH__
        return false;
#else
        return std::is_same<Sync, Deduced>::value ||
               std::is_same<const Sync, const WarpSync>::value;
#endif
    }

    template <class Sync, class Work>
    GRAMLIN_INLINE LUStatus with_memory_solver(int rank, T* workspace, Sync& sync,
                                               Work work) const {
        const int threads = works_alone<Sync>() ? 1 : self().threads_per_system();
        return with_team(rank, threads, workspace, sync, [&](auto& team) {
            MemorySolver<T, std::decay_t<decltype(team)>> solver(self().order(), self().config(),
                                                                 team);
            return work(solver, team);
        });
    }

  private:
    GRAMLIN_INLINE const Derived& self() const {
        return static_cast<const Derived&>(*this);
    }

    template <class Source, class Sync>
    GRAMLIN_INLINE LUStatus substitute_from(int rank, Strided<const T> factors,
                                            Strided<const int> pivots, Source b, Strided<T> x,
                                            T* workspace, Sync& sync) const {
        return self().with_solver(rank, workspace, sync, [&](auto& solver, auto& team) {
            const LUStatus status = solver.adopt(square(factors, self().order()), pivots);
            return conclude(team, status, solver.substitute(b, x), x);
        });
    }

    template <class Team>
    GRAMLIN_INLINE LUStatus conclude(const Team& team, LUStatus factors, bool finite,
                                     Strided<T> x) const {
        const LUStatus status = solution_status(team, factors, finite);
        if (!status.ok())
            for (int r = team.rank; r < self().order(); r += team.size) x[r] = not_a_number<T>();
        return status;
    }
};

} // namespace gramlin::detail
