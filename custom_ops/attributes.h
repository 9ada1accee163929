// The attributes of the engine's two ops, validated once for every kernel and shape function.

#ifndef TFSHAPECHECK_CUSTOM_OPS_ATTRIBUTES_H_
#define TFSHAPECHECK_CUSTOM_OPS_ATTRIBUTES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "custom_ops/contract.h"
#include "custom_ops/values.h"

#pragma GCC visibility push(hidden)
namespace tfshapecheck {

inline constexpr char kCheckShapes[] = "TfshapecheckShapes";
inline constexpr char kCheckValues[] = "TfshapecheckValues";

struct ShapesAttributes {
  Decoded decoded;
  std::string whereabouts;
  std::vector<int64_t> batch_axes;  // one for each tensor

  int tensor_count() const { return batch_axes.size(); }

  template <typename Context>
  absl::Status Read(Context* context) {
    std::string program;
    tensorflow::DataTypeVector types;
    TF_RETURN_IF_ERROR(context->GetAttr("program", &program));
    TF_RETURN_IF_ERROR(context->GetAttr("whereabouts", &whereabouts));
    TF_RETURN_IF_ERROR(context->GetAttr("batch_axes", &batch_axes));
    TF_RETURN_IF_ERROR(context->GetAttr("T", &types));
    if (batch_axes.empty()) batch_axes.resize(types.size());
    const auto is_negative = [](int64_t count) { return count < 0; };
    if (batch_axes.size() != types.size() ||
        std::any_of(batch_axes.begin(), batch_axes.end(), is_negative)) {
      return absl::InvalidArgumentError("batch_axes must hold a count for each tensor, or none");
    }
    decoded = Decode(program);
    return StatusOf(decoded);
  }
};

struct ValuesAttributes {
  std::string lead, whereabouts;
  ElementType type;
  bool closed, finite;
  int low_count, high_count;

  template <typename Context>
  absl::Status Read(Context* context) {
    tensorflow::DataType dtype;
    TF_RETURN_IF_ERROR(context->GetAttr("T", &dtype));
    TF_RETURN_IF_ERROR(context->GetAttr("lead", &lead));
    TF_RETURN_IF_ERROR(context->GetAttr("whereabouts", &whereabouts));
    TF_RETURN_IF_ERROR(context->GetAttr("closed", &closed));
    TF_RETURN_IF_ERROR(context->GetAttr("finite", &finite));
    TF_RETURN_IF_ERROR(context->GetAttr("low_count", &low_count));
    TF_RETURN_IF_ERROR(context->GetAttr("high_count", &high_count));
    type = TypeOf(dtype);
    if (low_count <= 1 && high_count <= 1) return absl::OkStatus();
    return absl::InvalidArgumentError("a range has at most one low and one high bound");
  }

  // `input(i)` is the address of the elements of the op's input i.
  template <typename Input>
  ValueRule Rule(Input input) const {
    return {type, low_count ? input(1) : nullptr, high_count ? input(1 + low_count) : nullptr,
            closed, finite};
  }

  absl::Status RequireScalarBounds(tensorflow::OpKernelContext* context) const {
    for (int index = 1; index < context->num_inputs(); ++index) {
      if (context->input(index).dims() != 0) {
        return absl::InvalidArgumentError(lead + ": a bound must be a scalar" +
                                          Footer(whereabouts));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Violation(const ValueRule& rule, const void* data, int64_t index,
                         const std::vector<int64_t>& shape) const {
    return absl::InvalidArgumentError(lead + ViolationText(rule, data, index, shape) +
                                      Footer(whereabouts));
  }

 private:
  static ElementType TypeOf(tensorflow::DataType dtype) {
    switch (dtype) {
      case tensorflow::DT_BFLOAT16: return {ElementType::kFloat, 2, 7};
      case tensorflow::DT_HALF: return {ElementType::kFloat, 2, 10};
      case tensorflow::DT_FLOAT: return {ElementType::kFloat, 4, 23};
      case tensorflow::DT_DOUBLE: return {ElementType::kFloat, 8, 52};
      default:
        return {
            tensorflow::DataTypeIsUnsigned(dtype) ? ElementType::kUnsigned : ElementType::kSigned,
            tensorflow::DataTypeSize(dtype)};
    }
  }
};

}  // namespace tfshapecheck
#pragma GCC visibility pop

#endif  // TFSHAPECHECK_CUSTOM_OPS_ATTRIBUTES_H_
