// All that these tests need of a framework. Bazel could not fetch one without a network.

#ifndef TFSHAPECHECK_CUSTOM_OPS_TESTS_EXPECT_H_
#define TFSHAPECHECK_CUSTOM_OPS_TESTS_EXPECT_H_

#include <cstdlib>
#include <iostream>

#define EXPECT(condition, context)                                                         \
  do {                                                                                     \
    if (!(condition)) {                                                                    \
      std::cerr << __FILE__ << ":" << __LINE__ << ": " #condition "\n" << context << "\n"; \
      std::exit(EXIT_FAILURE);                                                             \
    }                                                                                      \
  } while (false)

#endif  // TFSHAPECHECK_CUSTOM_OPS_TESTS_EXPECT_H_
