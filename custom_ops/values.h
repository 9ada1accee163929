// Finds the first element of a buffer that is out of range, or not finite.
//
// Every type maps to unsigned keys in the order of its values, with NaNs beyond the infinities. So
// any rule is one closed range of keys, and one loop of integer instructions serves them all.

#ifndef TFSHAPECHECK_CUSTOM_OPS_VALUES_H_
#define TFSHAPECHECK_CUSTOM_OPS_VALUES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(hidden)
namespace tfshapecheck {

struct ElementType {
  enum Kind { kSigned, kUnsigned, kFloat } kind;
  int bytes;
  int mantissa_bits = 0;
};

struct ValueRule {
  ElementType type;
  const void* low = nullptr;  // one element, or null for no bound
  const void* high = nullptr;
  bool closed = false;
  bool finite = false;
};

// The first index in [begin, end) whose element breaks `rule`.
std::optional<int64_t> FirstViolation(const ValueRule& rule, const void* data, int64_t begin,
                                      int64_t end);

// As in "[1, 2] is 9, but must be in [0, 5)". `index` counts through `shape` in row-major order.
std::string ViolationText(const ValueRule& rule, const void* data, int64_t index,
                          const std::vector<int64_t>& shape);

}  // namespace tfshapecheck
#pragma GCC visibility pop

#endif  // TFSHAPECHECK_CUSTOM_OPS_VALUES_H_
