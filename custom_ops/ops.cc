// The native engine's ops, with their shape functions and kernels.
//
// Saved models name these ops. An attribute may be added if it has a default; nothing may change.
// Both are stateful, since TensorFlow prunes any other op that has no output.

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "custom_ops/attributes.h"
#include "tensorflow/core/framework/dataset_stateful_op_allowlist.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/util/work_sharder.h"

namespace tfshapecheck {
namespace {

using tensorflow::OpKernelConstruction;
using tensorflow::OpKernelContext;
using tensorflow::Tensor;

absl::Status InferCheckShapes(InferenceContext* context) {
  ShapesAttributes attributes;
  TF_RETURN_IF_ERROR(attributes.Read(context));
  Interpreter run(attributes.decoded.program);
  for (int input = 0; input < context->num_inputs(); ++input) {
    if (input < attributes.tensor_count()) {
      AddShape(run, context, input, attributes.batch_axes[input]);
    } else {
      // Python has folded the constants. Asking again would evaluate subgraphs at each trace.
      run.AddUnknownInput();
    }
  }
  return Reject(run, attributes.whereabouts);
}

// The program's inputs are the shapes of `tensors`, and then the integers in each of `sizes` and
// `values`. XLA may treat `sizes` as constants; it would recompile for each new one of `values`.
REGISTER_OP(kCheckShapes)
    .Input("tensors: T")
    .Input("sizes: size_count * int64")
    .Input("values: value_count * int64")
    .Attr("T: list(type) >= 0")
    .Attr("size_count: int >= 0")
    .Attr("value_count: int >= 0")
    .Attr("program: string")
    .Attr("whereabouts: string = ''")
    .Attr("batch_axes: list(int) = []")  // leading axes that vectorized_map has added
    .SetIsStateful()
    .SetShapeFn(InferCheckShapes);

REGISTER_OP(kCheckValues)
    .Input("tensor: T")
    .Input("low: low_count * T")
    .Input("high: high_count * T")
    .Attr(
        "T: {int8, int16, int32, int64, uint8, uint16, uint32, uint64, half, bfloat16, float, "
        "double}")
    .Attr("low_count: int >= 0")
    .Attr("high_count: int >= 0")
    .Attr("closed: bool = false")
    .Attr("finite: bool = false")
    .Attr("lead: string = ''")
    .Attr("whereabouts: string = ''")
    .SetIsStateful()
    .SetShapeFn([](InferenceContext* context) {
      tensorflow::shape_inference::ShapeHandle scalar;
      for (int bound = 1; bound < context->num_inputs(); ++bound) {
        TF_RETURN_IF_ERROR(context->WithRank(context->input(bound), 0, &scalar));
      }
      return absl::OkStatus();
    });

// Tells tf.data that the ops hold no state, so that an iterator which runs them can be saved.
// Nor does a call: tf.data looks for state in every function that can be reached, in any case.
// TensorFlow's macro for this would fill a copy of the list that only this library sees.
[[maybe_unused]] const bool kAllowedInDatasets = [] {
  auto* const* list = static_cast<tensorflow::data::AllowlistedStatefulOpRegistry**>(
      dlsym(RTLD_NEXT, "_ZZN10tensorflow4data29AllowlistedStatefulOpRegistry6GlobalEvE3reg"));
  return list && *list && (*list)->Add(kCheckShapes).ok() && (*list)->Add(kCheckValues).ok() &&
         (*list)->Add("StatefulPartitionedCall").ok();
}();

class CheckShapes : public tensorflow::OpKernel {
 public:
  explicit CheckShapes(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, attributes_.Read(context));
  }

  bool IsExpensive() override { return false; }

  void Compute(OpKernelContext* context) override {
    Interpreter run(attributes_.decoded.program);
    for (int input = 0; input < context->num_inputs(); ++input) {
      if (input < attributes_.tensor_count()) {
        AddShape(run, context, input, attributes_.batch_axes[input]);
      } else {
        const auto integers = context->input(input).flat<int64_t>();
        run.AddInput(integers.size(), [&](int64_t index) { return integers(index); });
      }
    }
    OP_REQUIRES_OK(context, Enforce(run, attributes_.whereabouts));
  }

 private:
  ShapesAttributes attributes_;
};

class CheckValues : public tensorflow::OpKernel {
 public:
  explicit CheckValues(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, attributes_.Read(context));
  }

  void Compute(OpKernelContext* context) override {
    OP_REQUIRES_OK(context, attributes_.RequireScalarBounds(context));
    const Tensor& tensor = context->input(0);
    const ValueRule rule = attributes_.Rule([&](int i) { return context->input(i).data(); });
    const int64_t count = tensor.NumElements();
    const int64_t per_chunk = kChunkBytes / rule.type.bytes;
    std::atomic<int64_t> first = count;
    const auto scan = [&](int64_t begin, int64_t end) {
      const int64_t stop = std::min(end * per_chunk, count);
      const int64_t found =
          FirstViolation(rule, tensor.data(), begin * per_chunk, stop).value_or(count);
      for (int64_t seen = first; found < seen && !first.compare_exchange_weak(seen, found);) {
      }
    };
    const auto* threads = context->device()->tensorflow_cpu_worker_threads();
    tensorflow::Shard(threads->num_threads, threads->workers, (count + per_chunk - 1) / per_chunk,
                      kChunkBytes, scan);
    const auto shape = tensor.shape().dim_sizes();
    OP_REQUIRES(context, first == count,
                attributes_.Violation(rule, tensor.data(), first, {shape.begin(), shape.end()}));
  }

 private:
  static constexpr int64_t kChunkBytes = 1 << 18;  // less is not worth waking a thread

  ValuesAttributes attributes_;
};

REGISTER_KERNEL_BUILDER(Name(kCheckShapes).Device(tensorflow::DEVICE_CPU), CheckShapes);
// A tensor's shape is on the host wherever its elements are, so `tensors` stay on their device.
REGISTER_KERNEL_BUILDER(
    Name(kCheckShapes).Device(tensorflow::DEVICE_DEFAULT).HostMemory("sizes").HostMemory("values"),
    CheckShapes);
REGISTER_KERNEL_BUILDER(Name(kCheckValues).Device(tensorflow::DEVICE_CPU), CheckValues);
REGISTER_KERNEL_BUILDER(Name(kCheckValues)
                            .Device(tensorflow::DEVICE_DEFAULT)
                            .HostMemory("tensor")
                            .HostMemory("low")
                            .HostMemory("high"),
                        CheckValues);

}  // namespace
}  // namespace tfshapecheck
