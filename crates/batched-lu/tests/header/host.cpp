// The tests of cooperative_lu.cuh on the host, with no CUDA. `cargo xtask header` runs them, once
// with SCALAR defined as float and once as double.

#include "entry_points.hpp"

#include <limits>
#include <random>

using namespace gramlin;
using T = SCALAR;
using Limits = std::numeric_limits<T>;

static LUConfig<T> knobs(Layout layout, RowInterchange interchange, T threshold = 1) {
    LUConfig<T> config(layout);
    config.row_interchange = interchange;
    config.relative_pivot_threshold = threshold;
    return config;
}

static const LUConfig<T> Configs[] = {
    knobs(Layout::ColMajor, RowInterchange::Physical),
    knobs(Layout::ColMajor, RowInterchange::Logical, T(0.1)),
    knobs(Layout::RowMajor, RowInterchange::Physical, T(0.1)),
    knobs(Layout::RowMajor, RowInterchange::Logical),
};

// Random, then full of ties and signed zeros, singular, with a NaN, with an infinite b, and with
// a last pivot that is the largest that counts as noise.
static std::vector<System<T>> systems(int n) {
    std::mt19937 random(n);
    const auto draw = [&](int size) {
        std::vector<T> values(size);
        for (T& value : values) value = T(random() / 2147483648.0 - 1);
        return values;
    };
    std::vector<System<T>> all;
    for (int kind = 0; kind < 6; ++kind) all.push_back({draw(n * n), draw(n)});
    for (T& entry : all[1].a) entry = std::trunc(3 * entry);
    std::fill_n(all[2].a.begin() + n / 2 * n, n, T(0));
    all[3].a[n / 2 * (n + 1)] = Limits::quiet_NaN();
    all[4].b[n - 1] = Limits::infinity();
    auto& noisy = all[5].a;
    for (int at = 0; at < n * n; ++at) noisy[at] = at % (n + 1) == 0;
    noisy[n - 1] = noisy[(n - 1) * n] = 1;
    noisy.back() += 4 * n * Limits::epsilon();
    return all;
}

static void describe(const char* test, int n, const LUConfig<T>& config) {
    context = std::string(test) + ", order " + std::to_string(n) +
              (config.layout == Layout::RowMajor ? ", RowMajor" : ", ColMajor") +
              (config.row_interchange == RowInterchange::Logical ? ", Logical" : ", Physical");
}

// Each solver, alone and in a group, must give the same answer.
template <int N, int Rows>
static Answer<T> by_every_solver(const LUConfig<T>& config, const System<T>& system) {
    const DynamicLU<T> dynamic(N, config, Rows);
    const StaticLU<T, N, Rows> fixed(config);
    CHECK(dynamic.threads_per_system() == (N + Rows - 1) / Rows);
    CHECK(fixed.threads_per_system() == dynamic.threads_per_system());
    const auto expected = through_every_entry_point<Alone>(dynamic, system);
    CHECK(through_every_entry_point<Threaded>(dynamic, system) == expected);
    CHECK(through_every_entry_point<Alone>(fixed, system) == expected);
    const auto found = through_every_entry_point<Threaded>(fixed, system);
    CHECK(found == expected);
    CHECK(substitute<Threaded>(fixed, expected, system.b) == expected);
    CHECK(substitute<Alone>(dynamic, found, system.b) == expected);
    return found;
}

static bool fails(const Answer<T>& answer, LUStatus::Kind kind, int column) {
    return answer.status.kind() == kind && answer.status.column() == column;
}

static void known_answers() {
    context = "known answers";
    const LUConfig<T> physical(Layout::ColMajor), transposed(Layout::RowMajor);
    const auto logical = knobs(Layout::ColMajor, RowInterchange::Logical);
    const auto two = by_every_solver<2, 1>;
    const auto three = by_every_solver<3, 2>;
    using Values = std::vector<T>;
    using Pivots = std::vector<int>;

    CHECK(fails(two(physical, {{1, 2, 2, 4}, {1, 1}}), LUStatus::Singular, 1));
    CHECK(fails(two(physical, {{0, 0, 3, 5}, {1, 1}}), LUStatus::Singular, 0));
    CHECK(two(physical, {{0, 4, 2, 0}, {4, 12}}).x == Values{3, 2});
    CHECK(two(transposed, {{0, 4, 2, 0}, {4, 12}}).x == Values{6, 1});
    CHECK(three(physical, {{0, 0, 1, 1, 1, 0, 0, 1, 0}, {1, 1, 1}}).pivots == Pivots{2, 1, 0});

    // The rows are (2, 5, 2), (1, 2.5, 3.5) and (4, 2, 2).
    const System<T> cycle{{2, 1, 4, 5, 2.5, 2, 2, 3.5, 2}, {18, 16.5, 14}};
    const auto moved = three(physical, cycle), kept = three(logical, cycle);
    CHECK(moved.pivots == Pivots{2, 0, 1} && kept.pivots == Pivots{1, 2, 0});
    CHECK(moved.factors == Values{4, 0.5, 0.25, 2, 4, 0.5, 2, 1, 2.5});
    CHECK(kept.factors == Values{0.5, 0.25, 4, 4, 0.5, 2, 1, 2.5, 2});
    CHECK(moved.x == Values{1, 2, 3} && kept.x == moved.x);

    // The last pivot is 4 n epsilon times its one term, and then a last place more.
    const System<T> noise{{1, 1, 1, 1 + 8 * Limits::epsilon()}, {1, 1}};
    const auto refused = two(physical, noise);
    CHECK(fails(refused, LUStatus::Singular, 1) && refused.factors[3] == 0);
    CHECK(two(physical, {{1, 1, 1, 1 + 9 * Limits::epsilon()}, {1, 1}}).x == Values{1, 0});
    auto lenient = physical;
    lenient.refuse_noise_pivots = false;
    CHECK(two(lenient, noise).x == Values{1, 0});
    const System<T> dependent{{2, 5, 1, 1, 1, 2, 3, 6, 3}, {1, 0, 0}};
    CHECK(fails(three(transposed, dependent), LUStatus::Singular, 2));

    const System<T> quarter{{1, 4, 1, 0}, {1, 1}};
    auto config = knobs(Layout::ColMajor, RowInterchange::Physical, 0.25);
    CHECK(two(config, quarter).pivots == Pivots{0, 1});
    config.singular_floor = 2;
    CHECK(fails(two(config, quarter), LUStatus::Singular, 1));
    config.singular_floor = 5;
    CHECK(fails(two(config, quarter), LUStatus::Singular, 0));
}

template <int N, int Rows>
static void solvers_agree() {
    for (const auto& config : Configs) {
        describe("agreement", N, config);
        std::vector<Answer<T>> answers;
        for (const auto& system : systems(N))
            answers.push_back(by_every_solver<N, Rows>(config, system));
        CHECK(answers[0].status.ok());
        CHECK(fails(answers[2], LUStatus::Singular, N / 2));
        CHECK(fails(answers[3], LUStatus::NonFiniteMatrix, N / 2));
        CHECK(fails(answers[4], LUStatus::NonFiniteSolution, 0));
        CHECK(N == 1 || fails(answers[5], LUStatus::Singular, N - 1));
        for (const auto& answer : answers) CHECK(answer.barriers == answers[0].barriers);
    }
    describe("registers", N, Configs[0]);
    const StaticLU<T, N, Rows> fixed(Configs[0]);
    using Group = std::conditional_t<(Rows >= N), Alone, Threaded>;
    for (const auto& system : systems(N)) check_registers<Group>(fixed, {N, Configs[0]}, system);
}

// LAPACK's ratio, in a wider type.
static void every_order_is_solved() {
    for (int n = 1; n <= 66; ++n) {
        for (const auto& config : {Configs[0], Configs[3]}) {
            describe("residuals", n, config);
            const auto system = systems(n)[0];
            const auto x = through_every_entry_point<Alone>(DynamicLU<T>(n, config), system).x;
            long double residual = 0, a_norm = 0, x_norm = 0;
            const auto a = [&](int i, int j) -> long double {
                return system.a[config.layout == Layout::ColMajor ? i + n * j : j + n * i];
            };
            for (int i = 0; i < n; ++i) {
                long double left = system.b[i], column = 0;
                for (int j = 0; j < n; ++j) left -= a(i, j) * x[j], column += std::abs(a(j, i));
                residual += std::abs(left), x_norm += std::abs(x[i]);
                a_norm = std::max(a_norm, column);
            }
            CHECK(residual < 30 * a_norm * x_norm * Limits::epsilon() / 2);
        }
    }
}

static void barriers_do_not_depend_on_the_data() {
    for (const auto& config : Configs) {
        describe("barriers", 6, config);
        std::vector<long> counts;
        for (const auto& system : systems(6))
            counts.push_back(
                through_every_entry_point<Threaded>(DynamicLU<T>(6, config, 2), system).barriers);
        CHECK(counts[0] > 0 && counts == std::vector<long>(counts.size(), counts[0]));
    }
}

static void pivots_are_not_trusted() {
    for (const auto& config : Configs) {
        describe("pivots", 3, config);
        const auto system = systems(3)[0];
        auto answer = by_every_solver<3, 2>(config, system);
        for (const int bad : {answer.pivots[0], -1, 3, std::numeric_limits<int>::min()}) {
            answer.pivots[2] = bad;
            const DynamicLU<T> dynamic(3, config, 2);
            const StaticLU<T, 3, 2> fixed(config);
            for (const auto& found : {substitute<Alone>(dynamic, answer, system.b),
                                      substitute<Threaded>(dynamic, answer, system.b),
                                      substitute<Threaded>(fixed, answer, system.b)}) {
                CHECK(fails(found, LUStatus::InvalidPivots, 0));
                for (const T entry : found.x) CHECK(std::isnan(entry));
            }
        }
    }
}

static void bad_arguments_touch_nothing() {
    context = "bad arguments";
    T a[] = {1, 2, 3, 5}, x[] = {1, 1}, work[32];
    int pivots[] = {0, 1};
    const auto refused = [&](LUStatus status) {
        return status.kind() == LUStatus::InvalidArgument && a[0] == 1 && x[0] == 1 &&
               pivots[0] == 0;
    };
    std::vector<LUConfig<T>> bad(7, Configs[0]);
    auto next = bad.begin();
    for (const T threshold : {T(0), T(1.5), Limits::quiet_NaN()})
        next++->relative_pivot_threshold = threshold;
    for (const T floor : {T(0), T(-1), Limits::infinity(), Limits::quiet_NaN()})
        next++->singular_floor = floor;
    for (const auto& config : bad) {
        CHECK(refused(DynamicLU<T>(2, config).solve_inplace(0, a, pivots, x, work)));
        CHECK(refused(StaticLU<T, 2, 1>(config).solve_inplace(0, a, pivots, x, work)));
    }
    const DynamicLU<T> lu(2, Configs[0]);
    for (const int column : {-1, 2})
        CHECK(refused(lu.substitute_canonical(0, a, pivots, column, x, work)));
    CHECK(refused(lu.factorize(-1, a, pivots, work)));
    CHECK(refused(lu.factorize(0, a, pivots, nullptr)));
    CHECK(refused(DynamicLU<T>(-1, Configs[0]).factorize(0, a, pivots, work)));
    CHECK(refused(DynamicLU<T>(2, Configs[0], -1).factorize(0, a, pivots, work)));
    CHECK(DynamicLU<T>(0, Configs[0]).solve_inplace(0, a, pivots, x, work).ok() && x[0] == 1);
}

int main() {
    known_answers();
    solvers_agree<1, 1>();
    solvers_agree<7, 7>();
    solvers_agree<7, 3>();
    solvers_agree<4, 1>();
    every_order_is_solved();
    barriers_do_not_depend_on_the_data();
    pivots_are_not_trusted();
    bad_arguments_touch_nothing();
    std::printf("%ld checks passed on %zu-byte scalars\n", checks, sizeof(T));
}
