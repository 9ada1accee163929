// An example of an op with a contract: a bilinear warp of a batch of images.
//
// Output pixel (y, x) is the image sampled at (y + flow[y, x, 0], x + flow[y, x, 1]). A point
// outside the image takes the nearest edge. warp_contract.h makes every check on shapes.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "custom_ops/example/warp_contract.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace {

REGISTER_OP("Warp")
    .Input("image: float")
    .Input("flow: float")
    .Output("warped: float")
    .SetShapeFn(WarpContract::InferShapes);

// The two pixels on either side of a position along one axis.
struct Neighbors {
  Neighbors(double position, int64_t size) {
    const double inside = std::clamp<double>(position, 0, size - 1);
    before = static_cast<int64_t>(inside);
    after = std::min(before + 1, size - 1);
    weight = inside - before;
  }

  float Mix(float at_before, float at_after) const {
    return at_before + weight * (at_after - at_before);
  }

  int64_t before, after;
  float weight;
};

class Warp : public tensorflow::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tensorflow::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, WarpContract::CheckAndAllocate(context));
    const auto image = context->input(0).tensor<float, 4>();
    const auto flow = context->input(1).tensor<float, 4>();
    auto warped = context->mutable_output(0)->tensor<float, 4>();
    const int64_t height = image.dimension(1), width = image.dimension(2);
    for (int64_t b = 0; b < image.dimension(0); ++b) {
      for (int64_t y = 0; y < height; ++y) {
        for (int64_t x = 0; x < width; ++x) {
          const double down = flow(b, y, x, 0), right = flow(b, y, x, 1);
          OP_REQUIRES(context, !std::isnan(down) && !std::isnan(right),
                      absl::InvalidArgumentError("Warp: flow holds a NaN"));
          const Neighbors rows(y + down, height), columns(x + right, width);
          for (int64_t c = 0; c < image.dimension(3); ++c) {
            const auto along = [&](int64_t row) {
              return columns.Mix(image(b, row, columns.before, c), image(b, row, columns.after, c));
            };
            warped(b, y, x, c) = rows.Mix(along(rows.before), along(rows.after));
          }
        }
      }
    }
  }
};

REGISTER_KERNEL_BUILDER(Name("Warp").Device(tensorflow::DEVICE_CPU), Warp);

}  // namespace
