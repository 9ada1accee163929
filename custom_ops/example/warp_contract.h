// Generated; do not edit. To make it again, run
//   tfshapecheck header Warp 'image=b h w c' 'flow=b h w 2' '--returns=b h w c'

#ifndef TFSHAPECHECK_CONTRACT_OF_Warp_H_
#define TFSHAPECHECK_CONTRACT_OF_Warp_H_

#include "custom_ops/contract.h"

// clang-format off
namespace {

class WarpContract {
 public:
  // For SetShapeFn. Fails on what is known to be wrong, and sets the shape of each output.
  static absl::Status InferShapes(tensorflow::shape_inference::InferenceContext* context) {
    return Get().InferShapes(context, {});
  }

  // For OP_REQUIRES_OK in the kernel.
  static absl::Status Check(tensorflow::OpKernelContext* context) {
    return Get().Check(context, {}, /*allocate=*/false);
  }

  // The same, and allocates each output whose shape the contract fixes.
  static absl::Status CheckAndAllocate(tensorflow::OpKernelContext* context) {
    return Get().Check(context, {}, /*allocate=*/true);
  }

 private:
  static const tfshapecheck::Contract& Get() {
    static constexpr char kProgram[] =
        "tfshapecheck 1 462536617\n"
        "4:Warp 2\n"
        "27\n"
        "vector 1 0\n"
        "rank 1 0\n"
        "const 1 4\n"
        "eq 2 1 2\n"
        "vector 1 1\n"
        "rank 1 4\n"
        "eq 2 5 2\n"
        "const 1 0\n"
        "dim 2 4 7\n"
        "dim 2 0 7\n"
        "eq 2 8 9\n"
        "const 1 1\n"
        "dim 2 4 11\n"
        "dim 2 0 11\n"
        "eq 2 12 13\n"
        "const 1 2\n"
        "dim 2 4 15\n"
        "dim 2 0 15\n"
        "eq 2 16 17\n"
        "const 1 3\n"
        "dim 2 4 19\n"
        "eq 2 20 15\n"
        "all 0\n"
        "all 2 3 6\n"
        "all 1 6\n"
        "dim 2 0 19\n"
        "pack 4 9 13 17 25\n"
        "2\n"
        "18:  image  b h w c   18 0\n"
        "18:  flow   b h w 2   18 4\n"
        "6\n"
        "3 22 0 2 15:image has rank  1 22:, but must have rank 4 -1\n"
        "6 22 0 2 14:flow has rank  5 22:, but must have rank 4 -1\n"
        "10 23 1 1 7 11 3 15:flow axis 0 is  8 10:, but b =  9 20: (from image axis 0) -1\n"
        "14 23 1 1 11 15 3 15:flow axis 1 is  12 10:, but h =  13 20: (from image axis 1) -1\n"
        "18 23 1 1 15 19 3 15:flow axis 2 is  16 10:, but w =  17 20: (from image axis 2) -1\n"
        "21 24 1 1 19 2 2 15:flow axis 3 is  20 15:, but must be 2 -1\n"
        "1\n"
        "26\n";
    static const auto* contract = new tfshapecheck::Contract({kProgram, sizeof(kProgram) - 1});
    return *contract;
  }
};

}  // namespace
// clang-format on

#endif
