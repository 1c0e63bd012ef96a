// Runs every entry point on one system, and checks that they agree with each other.
#pragma once

#include "harness.hpp"

#include <algorithm>
#include <numeric>

template <class T>
struct System {
    std::vector<T> a, b;
};

template <class T>
struct Answer {
    gramlin::LUStatus status;
    std::vector<T> factors;
    std::vector<int> pivots;
    std::vector<T> x;
    long barriers = 0;

    // A failed system's factors are unspecified.
    bool operator==(const Answer& other) const {
        return status.code == other.status.code && same_bits(x, other.x) &&
               (!status.ok() || (pivots == other.pivots && same_bits(factors, other.factors)));
    }
};

// Calls `work(rank, workspace, barrier if there is one)` on a workspace of exactly the stated size.
template <class T, class Group, class Solver, class Work>
gramlin::LUStatus in_group(Group& group, const Solver& lu, Work work) {
    Guarded<T> workspace(lu.workspace_size(), 1);
    return group.run(lu.threads_per_system(), [&](int rank, auto&... sync) {
        return work(rank, workspace.view().data, sync...);
    });
}

// `substitute`, which must only read the factors, the pivots and b.
template <class Group, class T, class Solver>
Answer<T> substitute(const Solver& lu, const Answer<T>& from, const std::vector<T>& rhs) {
    Group group;
    Guarded<T> a(from.factors, 2), b(rhs, 5), x(rhs.size(), 3);
    Guarded<int> pivots(from.pivots, 4);
    const auto status = in_group<T>(group, lu, [&](int rank, T* work, auto&... sync) {
        return lu.substitute(rank, a.view(), pivots.view(), b.view(), x.view(), work, sync...);
    });
    CHECK(same_bits(a.values(), from.factors) && pivots.values() == from.pivots);
    CHECK(same_bits(b.values(), rhs));
    return {status, from.factors, from.pivots, x.values(), group.barriers};
}

template <class Group, class T, class Solver>
Answer<T> through_every_entry_point(const Solver& lu, const System<T>& system) {
    const int n = lu.order(), threads = lu.threads_per_system();
    const bool logical = lu.config().row_interchange == gramlin::RowInterchange::Logical;
    CHECK(lu.workspace_size() <= (logical ? 2 + 3 * n : 2 * n + 2 * threads + 7));

    Group group;
    // Runs an entry point on fresh operands, each with a stride of its own.
    const auto run = [&](const std::vector<T>& matrix, const std::vector<int>& order, auto entry) {
        Guarded<T> a(matrix, 3), x(system.b, 2);
        Guarded<int> pivots(order, 1);
        const auto status = in_group<T>(group, lu, [&](int rank, T* work, auto&... sync) {
            return entry(rank, a.view(), pivots.view(), x.view(), work, sync...);
        });
        return Answer<T>{status, a.values(), pivots.values(), x.values()};
    };
    const std::vector<int> unset(n, -1);

    const auto factored =
        run(system.a, unset, [&](int rank, auto a, auto pivots, auto, auto&&... rest) {
            return lu.factorize(rank, a, pivots, rest...);
        });
    std::vector<int> rows(n);
    std::iota(rows.begin(), rows.end(), 0);
    CHECK(std::is_permutation(rows.begin(), rows.end(), factored.pivots.begin()));

    auto answer = substitute<Group>(lu, factored, system.b);
    CHECK(factored.status.ok() || factored.status.code == answer.status.code);
    for (const T entry : answer.x)
        CHECK(answer.status.ok() ? std::isfinite(entry) : std::isnan(entry));

    CHECK(answer == run(factored.factors, factored.pivots, [&](int rank, auto&&... rest) {
              return lu.substitute_inplace(rank, rest...);
          }));
    CHECK(answer == run(system.a, unset,
                        [&](int rank, auto&&... rest) { return lu.solve_inplace(rank, rest...); }));
    CHECK(answer == run(system.a, unset, [&](int rank, auto a, auto pivots, auto&&... rest) {
              return lu.solve(rank, a, pivots, system.b.data(), rest...);
          }));

    std::vector<T> unit(n);
    unit[n / 2] = 1;
    CHECK(
        substitute<Group>(lu, factored, unit) ==
        run(factored.factors, factored.pivots, [&](int rank, auto a, auto pivots, auto&&... rest) {
            return lu.substitute_canonical(rank, a, pivots, n / 2, rest...);
        }));
    answer.barriers += group.barriers;
    return answer;
}

// The static solver's entry points on registers, against `dynamic` with the ColMajor layout.
template <class Group, class T, class Solver>
void check_registers(const Solver& lu, const gramlin::DynamicLU<T>& dynamic,
                     const System<T>& system) {
    const int n = lu.order();
    const auto run = [&](auto entry) {
        Group group;
        std::vector<T> x(n);
        const auto status = in_group<T>(group, lu, [&](int rank, T* work, auto&... sync) {
            typename Solver::Registers a;
            T own[Solver::Slots] = {};
            for (int k = 0; k < Solver::Slots && lu.row(rank, k) < n; ++k) {
                own[k] = system.b[lu.row(rank, k)];
                for (int j = 0; j < n; ++j) a(k, j) = system.a[lu.row(rank, k) + n * j];
            }
            const gramlin::LUStatus outcome = entry(rank, a, own, work, sync...);
            for (int k = 0; k < Solver::Slots && lu.row(rank, k) < n; ++k)
                x[lu.row(rank, k)] = own[k];
            return outcome;
        });
        return std::pair(status, x);
    };
    const auto agree = [](const auto& found, const Answer<T>& expected) {
        return found.first.code == expected.status.code && same_bits(found.second, expected.x);
    };

    const auto expected = through_every_entry_point<Alone>(dynamic, system);
    CHECK(agree(run([&](auto&&... all) { return lu.solve_inplace(all...); }), expected));
    CHECK(agree(run([&](int rank, auto& a, auto& x, auto&&... rest) {
                    static_cast<void>(lu.factorize(rank, a, rest...));
                    return lu.substitute_inplace(rank, a, x, rest...);
                }),
                expected));

    std::vector<T> unit(n);
    unit[n - 1] = 1;
    CHECK(agree(run([&](int rank, auto& a, auto& x, auto&&... rest) {
                    static_cast<void>(lu.factorize(rank, a, rest...));
                    return lu.substitute_canonical(rank, a, n - 1, x, rest...);
                }),
                substitute<Alone>(dynamic, expected, unit)));
}
