// Runs a program in a shape function or a kernel. Headers from `tfshapecheck header` include this.

#ifndef TFSHAPECHECK_CUSTOM_OPS_CONTRACT_H_
#define TFSHAPECHECK_CUSTOM_OPS_CONTRACT_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "custom_ops/interpreter.h"
#include "custom_ops/message.h"
#include "custom_ops/program.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

#pragma GCC visibility push(hidden)
namespace tfshapecheck {

using tensorflow::shape_inference::InferenceContext;

inline absl::Status StatusOf(const Decoded& decoded) {
  return decoded.error.empty() ? absl::OkStatus() : absl::InvalidArgumentError(decoded.error);
}

// Adds a shape without its first `skipped` axes. `size(axis)` gives a Size.
template <typename SizeAt>
void AddShape(Interpreter& run, Size rank, int64_t skipped, SizeAt size) {
  run.AddInput(Apply(Op::kSub, rank, skipped), [&](int64_t i) { return size(i + skipped); });
}

inline void AddShape(Interpreter& run, InferenceContext* context, int input, int64_t skipped = 0) {
  const auto shape = context->input(input);
  AddShape(run, context->RankKnown(shape) ? Size(context->Rank(shape)) : Size(), skipped,
           [&](int64_t axis) {
             const auto size = context->Dim(shape, axis);
             return context->ValueKnown(size) ? Size(context->Value(size)) : Size();
           });
}

inline void AddShape(Interpreter& run, tensorflow::OpKernelContext* context, int input,
                     int64_t skipped = 0) {
  const tensorflow::TensorShape& shape = context->input(input).shape();
  AddShape(run, shape.dims(), skipped, [&](int64_t axis) { return shape.dim_size(axis); });
}

// Runs the program, and fails if what is known breaks a check.
inline absl::Status Reject(Interpreter& run, std::string_view whereabouts) {
  if (!run.Run()) {
    return absl::InvalidArgumentError(run.program().subject + ": the tfshapecheck program takes " +
                                      std::to_string(run.program().input_count) +
                                      " inputs, but its op has another number");
  }
  if (run.Verdict() == 0) return absl::InvalidArgumentError(Message(run, whereabouts));
  return absl::OkStatus();
}

// The same for a kernel, after which nobody else will judge.
inline absl::Status Enforce(Interpreter& run, std::string_view whereabouts) {
  TF_RETURN_IF_ERROR(Reject(run, whereabouts));
  if (run.Verdict()) return absl::OkStatus();
  return absl::InvalidArgumentError(run.program().subject +
                                    ": a size is not a scalar, or a list of sizes is too long" +
                                    Footer(whereabouts));
}

// The contract of a whole op. The program's inputs are the op's inputs, and then the given sizes.
class Contract {
 public:
  using Given = std::initializer_list<Size>;

  explicit Contract(std::string_view program) : decoded_(Decode(program)) {}

  absl::Status InferShapes(InferenceContext* context, Given given) const {
    Interpreter run(decoded_.program);
    TF_RETURN_IF_ERROR(Start(run, context, given));
    TF_RETURN_IF_ERROR(Reject(run, ""));
    run.AssumeChecksHold();
    for (int index = 0; index < context->num_outputs(); ++index) {
      tensorflow::PartialTensorShape partial;
      TF_RETURN_IF_ERROR(OutputShape(run, index, &partial));
      tensorflow::shape_inference::ShapeHandle shape;
      TF_RETURN_IF_ERROR(context->MakeShapeFromPartialTensorShape(partial, &shape));
      context->set_output(index, shape);
    }
    return absl::OkStatus();
  }

  absl::Status Check(tensorflow::OpKernelContext* context, Given given, bool allocate) const {
    Interpreter run(decoded_.program);
    TF_RETURN_IF_ERROR(Start(run, context, given));
    TF_RETURN_IF_ERROR(Enforce(run, ""));
    for (int index = 0; allocate && index < context->num_outputs(); ++index) {
      tensorflow::PartialTensorShape partial;
      TF_RETURN_IF_ERROR(OutputShape(run, index, &partial));
      tensorflow::TensorShape shape;
      tensorflow::Tensor* output;
      if (partial.AsTensorShape(&shape)) {
        TF_RETURN_IF_ERROR(context->allocate_output(index, shape, &output));
      }
    }
    return absl::OkStatus();
  }

 private:
  template <typename Context>
  absl::Status Start(Interpreter& run, Context* context, Given given) const {
    TF_RETURN_IF_ERROR(StatusOf(decoded_));
    const Program& program = decoded_.program;
    if (context->num_outputs() != int64_t(program.outputs.size())) {
      return absl::InvalidArgumentError(
          program.subject + ": the contract has " + std::to_string(program.outputs.size()) +
          " outputs, but the op has " + std::to_string(context->num_outputs()));
    }
    for (int input = 0; input < context->num_inputs(); ++input) AddShape(run, context, input);
    for (Size size : given) run.AddInput(1, [&](int64_t) { return size; });
    return absl::OkStatus();
  }

  static absl::Status OutputShape(const Interpreter& run, int index,
                                  tensorflow::PartialTensorShape* shape) {
    const int64_t step = run.program().outputs[index];
    if (!run.Length(step)) return absl::OkStatus();
    std::vector<int64_t> sizes;
    for (int64_t axis = 0; axis < *run.Length(step); ++axis) {
      const Size size = run.Item(step, axis);
      sizes.push_back(size && *size >= 0 ? *size : InferenceContext::kUnknownDim);
    }
    return tensorflow::PartialTensorShape::BuildPartialTensorShape(sizes, shape);
  }

  Decoded decoded_;
};

}  // namespace tfshapecheck
#pragma GCC visibility pop

#endif  // TFSHAPECHECK_CUSTOM_OPS_CONTRACT_H_
