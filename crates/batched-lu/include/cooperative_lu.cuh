// LU with partial pivoting, one small system to a group of threads, for use inside your own kernels
// or on the host. It needs C++17, with or without CUDA.
//
//     const gramlin::StaticLU<double, 7> lu(gramlin::Layout::ColMajor);
//     const gramlin::LUStatus status = lu.solve_inplace(rank, a, pivots, x, workspace);
//
// Both solvers have the entry points of cooperative_lu/entry_points.cuh, take the knobs of
// cooperative_lu/types.cuh, and give the same factors, pivots and solutions bit for bit, whatever
// the size of the group. Names in `gramlin::detail` may change.
#pragma once

#include "cooperative_lu/entry_points.cuh"
#include "cooperative_lu/in_registers.cuh"

namespace gramlin {

// For an order known at run time. It works on the matrix in memory.
template <class T>
class DynamicLU : public detail::EntryPoints<T, DynamicLU<T>> {
  public:
    // With AutoRows the group fits in a warp.
    GRAMLIN_INLINE constexpr DynamicLU(int n, LUConfig<T> config, int rows_per_thread = AutoRows)
        : n_(n),
          rows_(rows_per_thread == AutoRows ? (n > 0 ? (n - 1) / 32 + 1 : 1) : rows_per_thread),
          config_(config) {}

    GRAMLIN_INLINE constexpr int order() const {
        return n_;
    }
    GRAMLIN_INLINE constexpr const LUConfig<T>& config() const {
        return config_;
    }
    GRAMLIN_INLINE constexpr int rows_per_thread() const {
        return rows_;
    }
    GRAMLIN_INLINE constexpr int threads_per_system() const {
        return n_ > 0 && rows_ > 0 ? (n_ - 1) / rows_ + 1 : 1;
    }
    // The elements of T that a group needs, in memory that all its threads see.
    GRAMLIN_INLINE constexpr int workspace_size() const {
        return n_ > 0 ? detail::team_workspace(n_, threads_per_system()) : 0;
    }
    // The barrier that the entry points use when they are given none.
    GRAMLIN_INLINE WarpSync make_sync(int rank) const {
        return {rank, threads_per_system()};
    }

  private:
    friend class detail::EntryPoints<T, DynamicLU>;

    template <class Sync, class Work>
    GRAMLIN_INLINE LUStatus with_solver(int rank, T* workspace, Sync& sync, Work work) const {
        if (n_ < 0 || n_ > detail::MaxOrder || rows_ < 1 || !config_.is_valid())
            return {LUStatus::InvalidArgument};
        return n_ == 0 ? LUStatus{} : this->with_memory_solver(rank, workspace, sync, work);
    }

    int n_, rows_;
    LUConfig<T> config_;
};

namespace detail {

GRAMLIN_INLINE constexpr int static_threads(int n, int rows_per_thread) {
    const int tuned = n <= 9 ? 1 : n <= 12 ? 4 : n <= 24 ? 8 : 32;
    const int rows = rows_per_thread == AutoRows ? (n - 1) / tuned + 1 : rows_per_thread;
    return (n - 1) / rows + 1;
}

} // namespace detail

// For an order known at compile time. It keeps the rows in registers.
template <class T, int N, int RowsPerThread = AutoRows>
class StaticLU : public detail::EntryPoints<T, StaticLU<T, N, RowsPerThread>> {
    static_assert(N >= 1 && RowsPerThread >= 0, "the order and rows_per_thread must be positive");
    using Base = detail::EntryPoints<T, StaticLU>;
    static constexpr int Threads = detail::static_threads(N, RowsPerThread);

  public:
    // The rows that a thread holds. Slot k has row `row(rank, k)`, and is unused if that is >= N.
    static constexpr int Slots = (N - 1) / Threads + 1;

    // A thread's rows of a matrix that never touches memory, and afterwards of its factors. They
    // are rows of A, whatever the layout, and give the bits of the ColMajor layout.
    class Registers {
      public:
        // Index it only with constants, as in unrolled loops, or it moves to local memory.
        GRAMLIN_INLINE T& operator()(int slot, int column) {
            return rows.a[slot][column];
        }

      private:
        friend class StaticLU;
        detail::Rows<T, N, Slots> rows{};
        LUStatus status{LUStatus::InvalidArgument};
    };

    GRAMLIN_INLINE constexpr explicit StaticLU(LUConfig<T> config) : config_(config) {}

    GRAMLIN_INLINE static constexpr int order() {
        return N;
    }
    GRAMLIN_INLINE constexpr const LUConfig<T>& config() const {
        return config_;
    }
    GRAMLIN_INLINE static constexpr int threads_per_system() {
        return Threads;
    }
    // The elements of T that a group needs, in memory that all its threads see. One thread needs
    // none.
    GRAMLIN_INLINE static constexpr int workspace_size() {
        return Threads == 1 ? 0 : detail::team_workspace(N, Threads);
    }
    GRAMLIN_INLINE static constexpr int row(int rank, int slot) {
        return rank + slot * Threads;
    }
    // The barrier that the entry points use when they are given none.
    GRAMLIN_INLINE static auto make_sync([[maybe_unused]] int rank) {
        static_assert(Threads <= 32, "a group larger than a warp needs the caller's barrier");
        if constexpr (Threads == 1)
            return NoSync{};
        else
            return WarpSync(rank, Threads);
    }

    using Base::factorize;
    using Base::solve_inplace;
    using Base::substitute_canonical;
    using Base::substitute_inplace;

    // The entry points on registers. x[k] is the entry `row(rank, k)` of b, and then of the
    // solution.

    template <class Sync = detail::Deduced>
    GRAMLIN_INLINE LUStatus factorize(int rank, Registers& a, T* workspace = nullptr,
                                      Sync&& sync = {}) const {
        return with_group(rank, workspace, sync, [&](auto& team) {
            T unused[Slots] = {};
            a.rows.start(team, 0);
            return a.status = a.rows.template eliminate<false>(team, config_, 0, unused);
        });
    }

    template <class Sync = detail::Deduced>
    GRAMLIN_INLINE LUStatus solve_inplace(int rank, Registers& a, T (&x)[Slots],
                                          T* workspace = nullptr, Sync&& sync = {}) const {
        return with_group(rank, workspace, sync, [&](auto& team) {
            a.rows.start(team, 0);
            a.status = a.rows.template eliminate<true>(team, config_, 0, x);
            return backward(team, a, x);
        });
    }

    template <class Sync = detail::Deduced>
    GRAMLIN_INLINE LUStatus substitute_inplace(int rank, const Registers& factors, T (&x)[Slots],
                                               T* workspace = nullptr, Sync&& sync = {}) const {
        if (factors.status.kind() == LUStatus::InvalidArgument) return factors.status;
        return with_group(rank, workspace, sync, [&](auto& team) {
            factors.rows.follow_rows(x);
            factors.rows.template sweep<true>(team, 0, false, x);
            return backward(team, factors, x);
        });
    }

    template <class Sync = detail::Deduced>
    GRAMLIN_INLINE LUStatus substitute_canonical(int rank, const Registers& factors, int column,
                                                 T (&x)[Slots], T* workspace = nullptr,
                                                 Sync&& sync = {}) const {
        if (factors.status.kind() == LUStatus::InvalidArgument || column < 0 || column >= N)
            return {LUStatus::InvalidArgument};
        return with_group(rank, workspace, sync, [&](auto& team) {
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k)
                x[k] = detail::Canonical<T>{column}[factors.rows.origin[k]];
            factors.rows.template sweep<true>(team, 0, false, x);
            return backward(team, factors, x);
        });
    }

  private:
    friend Base;

    template <class Sync, class Work>
    GRAMLIN_INLINE LUStatus with_group(int rank, [[maybe_unused]] T* workspace,
                                       [[maybe_unused]] Sync& sync, Work work) const {
        if (!config_.is_valid()) return {LUStatus::InvalidArgument};
        if constexpr (Threads == 1) {
            const detail::Alone team{};
            return rank == 0 ? work(team) : LUStatus{LUStatus::InvalidArgument};
        } else {
            return this->with_team(rank, Threads, workspace, sync, work);
        }
    }

    template <class Sync, class Work>
    GRAMLIN_INLINE LUStatus with_solver(int rank, T* workspace, Sync& sync, Work work) const {
        if (Threads > 1 && Base::template works_alone<Sync>() && config_.is_valid())
            return this->with_memory_solver(rank, workspace, sync, work);
        return with_group(rank, workspace, sync, [&](auto& team) {
            detail::RegisterSolver<T, N, Slots, std::decay_t<decltype(team)>> solver(N, config_,
                                                                                     team);
            return work(solver, team);
        });
    }

    template <class Team>
    GRAMLIN_INLINE static LUStatus backward(const Team& team, const Registers& factors,
                                            T (&x)[Slots]) {
        factors.rows.template sweep<false>(team, 0, true, x);
        const LUStatus status =
            detail::solution_status(team, factors.status, factors.rows.are_finite(x));
        factors.rows.deal_by_position(team, x);
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k)
            if (!status.ok()) x[k] = detail::not_a_number<T>();
        return status;
    }

    LUConfig<T> config_;
};

} // namespace gramlin
