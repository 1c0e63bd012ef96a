// Checks, guarded memory and groups of host threads.
#pragma once

#include <cooperative_lu.cuh>

#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

// What is being tested, for a failure's message.
inline std::string context;
inline long checks = 0;

inline void check(bool holds, const char* claim, const char* file, int line) {
    ++checks;
    if (holds) return;
    std::fprintf(stderr, "%s:%d: false: %s\n  with %s\n", file, line, claim, context.c_str());
    std::exit(1);
}

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

// One NaN is as good as another.
template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
    bool same = a.size() == b.size();
    for (size_t i = 0; same && i < a.size(); ++i)
        same = !std::memcmp(&a[i], &b[i], sizeof(T)) || (std::isnan(a[i]) && std::isnan(b[i]));
    return same;
}

// Strided elements among guards of all ones, which are NaN to read and must not be written.
template <class T>
class Guarded {
  public:
    Guarded(size_t size, size_t stride)
        : size(size), stride(stride), cells(2 * Margin + size * stride) {
        std::memset(cells.data(), 0xFF, cells.size() * sizeof(T));
    }
    Guarded(const std::vector<T>& values, size_t stride) : Guarded(values.size(), stride) {
        for (size_t i = 0; i < size; ++i) view()[i] = values[i];
    }
    Guarded(const Guarded&) = delete;

    ~Guarded() {
        for (size_t i = 0; i < size; ++i) std::memset(&view()[i], 0xFF, sizeof(T));
        const std::vector<unsigned char> guards(cells.size() * sizeof(T), 0xFF);
        CHECK(!std::memcmp(cells.data(), guards.data(), guards.size()));
    }

    gramlin::Strided<T> view() {
        return {cells.data() + Margin, std::ptrdiff_t(stride)};
    }
    std::vector<T> values() {
        std::vector<T> found(size);
        for (size_t i = 0; i < size; ++i) found[i] = view()[i];
        return found;
    }

  private:
    static constexpr size_t Margin = 64;
    size_t size, stride;
    std::vector<T> cells;
};

class Barrier {
  public:
    explicit Barrier(int threads) : threads(threads) {}

    void operator()() {
        std::unique_lock<std::mutex> lock(mutex);
        const long round = rounds;
        if (++waiting == threads) {
            waiting = 0, ++rounds;
            released.notify_all();
        }
        const bool met =
            released.wait_for(lock, std::chrono::seconds(60), [&] { return rounds != round; });
        if (!met) CHECK(!"every thread of the group reaches each barrier");
    }

    long rounds = 0;

  private:
    int threads, waiting = 0;
    std::mutex mutex;
    std::condition_variable released;
};

// The caller is the whole group, and gives no barrier.
struct Alone {
    long barriers = 0;

    template <class Work>
    gramlin::LUStatus run(int, Work work) {
        return work(0);
    }
};

// A thread for each rank, with a supplied barrier. All must return the same status.
struct Threaded {
    long barriers = 0;

    gramlin::LUStatus run(int size, const std::function<gramlin::LUStatus(int, Barrier&)>& work) {
        Barrier barrier(size);
        std::vector<gramlin::LUStatus> statuses(size);
        std::vector<std::thread> threads;
        for (int rank = 0; rank < size; ++rank)
            threads.emplace_back([&, rank] { statuses[rank] = work(rank, barrier); });
        for (auto& thread : threads) thread.join();
        for (const auto status : statuses) CHECK(status.code == statuses[0].code);
        barriers += barrier.rounds;
        return statuses[0];
    }
};
