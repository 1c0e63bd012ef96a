// The distributions and links of families.inc as enums, and a switch over each.
#pragma once

#define LINK(name)
#define DISTRIBUTION(name) name = __LINE__,
enum class Distribution : int {
#include "families.inc"
};
#undef DISTRIBUTION
#undef LINK

#define DISTRIBUTION(name)
#define LINK(name) name = __LINE__,
enum class Link : int {
#include "families.inc"
};
#undef LINK

// Each name needs a specialisation, or the switches below do not compile.
template <Distribution>
struct DistributionOf;
template <Link>
struct LinkOf;

template <auto KIND>
struct Named {
    static constexpr auto value = KIND;
};

// Calls `work` with the Named of `link`.
template <typename Work>
__device__ __forceinline__ auto with_link(Link link, Work work) {
#define LINK(name)                                                                                 \
    if (link == Link::name) return work(Named<Link::name>());
#include "families.inc"
    __builtin_unreachable();
}
#undef LINK
#undef DISTRIBUTION

template <typename Work>
__device__ __forceinline__ auto with_distribution(Distribution distribution, Work work) {
#define LINK(name)
#define DISTRIBUTION(name)                                                                         \
    if (distribution == Distribution::name) return work(Named<Distribution::name>());
#include "families.inc"
    __builtin_unreachable();
}
#undef DISTRIBUTION
#undef LINK
