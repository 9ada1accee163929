// A program over sizes, and the text in which graphs and generated headers hold one.
//
// Format 1 is the line "tfshapecheck 1 <Adler-32 of what follows the line>", and then:
//
//   subject input_count list(step) list(row) list(check) list(output step)
//   step:   name list(operand)
//   row:    lead lead_width shape
//   check:  condition premise list(row start stop) list(text step)
//
// A list starts with its length, and a text is "<bytes>:<UTF-8>". One space or newline ends each
// item. Saved models hold this text, so a published format must decode for ever.

#ifndef TFSHAPECHECK_CUSTOM_OPS_PROGRAM_H_
#define TFSHAPECHECK_CUSTOM_OPS_PROGRAM_H_

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Hidden, so that libraries built from different releases can share a process.
#pragma GCC visibility push(hidden)
namespace tfshapecheck {

inline constexpr int64_t kFormatVersion = 1;
inline constexpr int64_t kNoStep = -1;

// clang-format off
enum class Op {
  kConst, kScalar, kVector, kUnknownSize, kUnknownShape,
  kAdd, kSub, kMul, kDiv, kMod, kMin, kMax, kEq, kLe,
  kSelect, kNot, kAll, kAny, kRank, kDim, kSum, kProduct, kSame, kFits,
  kPack, kPart, kConcat, kRepeat, kDifferences, kBroadcast, kIota, kGather, kCounts, kCompress,
};
// clang-format on

// Operands are 's' (a scalar step), 'v' (a vector step), 'n' (a number) or 'i' (an input's index).
// "*" is any number of scalar steps. A condition is a scalar that is 0 where it is false.
struct Signature {
  std::string_view name;
  Op op;
  std::string_view operands;
  char result;
};

// Each means what the function of that name in core/sizes/terms.py does.
inline constexpr Signature kSignatures[] = {
    {"const", Op::kConst, "n", 's'},
    {"scalar", Op::kScalar, "i", 's'},
    {"vector", Op::kVector, "i", 'v'},
    {"unknown_size", Op::kUnknownSize, "", 's'},
    {"unknown_shape", Op::kUnknownShape, "", 'v'},
    {"add", Op::kAdd, "ss", 's'},
    {"sub", Op::kSub, "ss", 's'},
    {"mul", Op::kMul, "ss", 's'},
    {"div", Op::kDiv, "ss", 's'},
    {"mod", Op::kMod, "ss", 's'},
    {"min", Op::kMin, "ss", 's'},
    {"max", Op::kMax, "ss", 's'},
    {"eq", Op::kEq, "ss", 's'},
    {"le", Op::kLe, "ss", 's'},
    {"each_add", Op::kAdd, "vv", 'v'},
    {"each_sub", Op::kSub, "vv", 'v'},
    {"each_mul", Op::kMul, "vv", 'v'},
    {"each_div", Op::kDiv, "vv", 'v'},
    {"each_mod", Op::kMod, "vv", 'v'},
    {"each_min", Op::kMin, "vv", 'v'},
    {"each_max", Op::kMax, "vv", 'v'},
    {"each_eq", Op::kEq, "vv", 'v'},
    {"each_le", Op::kLe, "vv", 'v'},
    {"select", Op::kSelect, "sss", 's'},
    {"not", Op::kNot, "s", 's'},
    {"all", Op::kAll, "*", 's'},
    {"any", Op::kAny, "*", 's'},
    {"rank", Op::kRank, "v", 's'},
    {"dim", Op::kDim, "vs", 's'},
    {"sum", Op::kSum, "v", 's'},
    {"product", Op::kProduct, "v", 's'},
    {"same", Op::kSame, "vv", 's'},
    {"fits", Op::kFits, "vv", 's'},
    {"pack", Op::kPack, "*", 'v'},
    {"part", Op::kPart, "vss", 'v'},
    {"concat", Op::kConcat, "vv", 'v'},
    {"repeat", Op::kRepeat, "ss", 'v'},
    {"differences", Op::kDifferences, "v", 'v'},
    {"broadcast", Op::kBroadcast, "vv", 'v'},
    {"iota", Op::kIota, "s", 'v'},
    {"gather", Op::kGather, "vv", 'v'},
    {"counts", Op::kCounts, "vs", 'v'},
    {"compress", Op::kCompress, "vv", 'v'},
};

struct Step {
  Op op;
  bool is_vector;
  std::vector<int64_t> operands;
};

// A line of an error's table: `lead`, which takes `lead_width` columns, and then a shape.
struct Row {
  std::string lead;
  int64_t lead_width;
  int64_t shape;
};

// Carets under the axes `start:stop` of a row. The bounds are steps, read as in a Python slice.
struct Mark {
  int64_t row, start, stop;
};

// Text, and then the result of `step` unless that is kNoStep.
struct Piece {
  std::string text;
  int64_t step;
};

struct Check {
  int64_t condition;
  int64_t premise;  // where this is false, an earlier check has failed and this one would mislead
  std::vector<Mark> marks;
  std::vector<Piece> message;
};

struct Program {
  std::string subject;
  int64_t input_count = 0;
  std::vector<Step> steps;
  std::vector<Row> rows;
  std::vector<Check> checks;
  std::vector<int64_t> outputs;
};

// If `error` is empty, every index in `program` is in range and every operand has its type.
struct Decoded {
  Program program;
  std::string error;
};

inline int64_t Adler32(std::string_view bytes) {
  constexpr uint32_t kModulus = 65521;
  uint32_t low = 1, high = 0;
  for (unsigned char byte : bytes) {
    low = (low + byte) % kModulus;
    high = (high + low) % kModulus;
  }
  return int64_t{high} << 16 | low;
}

// Keeps the first fault that it meets, and reads nothing after it.
class Decoder {
 public:
  explicit Decoder(std::string_view text) : rest_(text) {}

  Decoded Decode() && {
    Expect(Until(" ") == "tfshapecheck", "it lacks its first word");
    const int64_t version = Number(1);
    if (version > kFormatVersion) {
      return {{},
              "the tfshapecheck program has format version " + std::to_string(version) +
                  ", but this library reads up to " + std::to_string(kFormatVersion) +
                  ". Upgrade tfshapecheck, then run `tfshapecheck build-ops`."};
    }
    const int64_t checksum = Number();
    Expect(checksum == Adler32(rest_), "its checksum is wrong");
    program_.subject = Text();
    program_.input_count = Number(0, INT32_MAX);
    List(program_.steps, [&] { return ReadStep(); });
    List(program_.rows, [&] { return Row{Text(), Number(0, kWidestLead), StepOf('v')}; });
    List(program_.checks, [&] { return ReadCheck(); });
    List(program_.outputs, [&] { return StepOf('v'); });
    Expect(rest_.empty(), "text follows its end");
    if (!ok()) return {{}, "the tfshapecheck program is damaged: " + std::string(fault_)};
    return {std::move(program_), ""};
  }

 private:
  static constexpr int64_t kWidestLead = 1 << 20;

  bool ok() const { return fault_.empty(); }

  bool Expect(bool condition, std::string_view fault) {
    if (ok() && !condition) fault_ = fault;
    return ok();
  }

  std::string_view Take(size_t length) {
    if (!Expect(length < rest_.size(), "it ends early")) return {};
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return taken;
  }

  std::string_view Until(std::string_view ends) { return Take(rest_.find_first_of(ends)); }

  // Gives 0 after a fault.
  int64_t Number(int64_t least = 0, int64_t most = INT64_MAX, std::string_view ends = " \n") {
    const std::string_view word = Until(ends);
    int64_t number = 0;
    const char* const end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data(), end, number);
    Expect(error == std::errc() && stop == end, "a number is malformed or beyond 64 bits");
    return Expect(least <= number && number <= most, "a number is out of range") ? number : 0;
  }

  std::string Text() { return std::string(Take(Number(0, INT64_MAX, ":"))); }

  template <typename Item, typename Read>
  void List(std::vector<Item>& items, Read read) {
    for (int64_t left = Number(); left > 0 && ok(); --left) items.push_back(read());
  }

  int64_t StepFrom(int64_t least) { return Number(least, int64_t(program_.steps.size()) - 1); }

  int64_t StepOf(char type) {
    const int64_t index = StepFrom(0);
    if (ok()) Expect(program_.steps[index].is_vector == (type == 'v'), "a step has the wrong type");
    return index;
  }

  int64_t Operand(char type) {
    if (type == 'n') return Number(INT64_MIN);
    return type == 'i' ? Number(0, program_.input_count - 1) : StepOf(type);
  }

  Step ReadStep() {
    const std::string_view name = Until(" ");
    const Signature* found = std::find_if(std::begin(kSignatures), std::end(kSignatures),
                                          [&](const Signature& one) { return one.name == name; });
    if (!Expect(found != std::end(kSignatures), "a step is unknown")) return {};
    Step step{found->op, found->result == 'v', {}};
    const std::string_view types = found->operands;
    if (types == "*") {
      List(step.operands, [&] { return StepOf('s'); });
    } else {
      Expect(Number() == int64_t(types.size()), "a step has too many or few operands");
      for (char type : types) step.operands.push_back(Operand(type));
    }
    return step;
  }

  Check ReadCheck() {
    Check check{StepOf('s'), StepOf('s'), {}, {}};
    const int64_t last_row = int64_t(program_.rows.size()) - 1;
    List(check.marks, [&] { return Mark{Number(0, last_row), StepOf('s'), StepOf('s')}; });
    List(check.message, [&] { return Piece{Text(), StepFrom(kNoStep)}; });
    return check;
  }

  std::string_view rest_;
  std::string_view fault_;
  Program program_;
};

inline Decoded Decode(std::string_view text) { return Decoder(text).Decode(); }

}  // namespace tfshapecheck
#pragma GCC visibility pop

#endif  // TFSHAPECHECK_CUSTOM_OPS_PROGRAM_H_
