// The decoder, the interpreter and its messages. test_native_steps.py holds the meaning of
// each step to Python's.

#include "custom_ops/interpreter.h"

#include <random>
#include <string>
#include <vector>

#include "custom_ops/message.h"
#include "custom_ops/tests/expect.h"

namespace tfshapecheck {
namespace {

using Input = std::optional<std::vector<Size>>;
using std::to_string;

constexpr int kInputs = 3;
std::mt19937_64 generator(1);

int64_t Below(int64_t count) { return generator() % count; }

std::string Sealed(const std::string& body, int version = 1) {
  return "tfshapecheck " + to_string(version) + " " + to_string(Adler32(body)) + "\n" + body;
}

Interpreter Ran(const Program& program, const std::vector<Input>& inputs) {
  Interpreter run(program);
  for (const Input& input : inputs) {
    run.AddInput(input ? Size(input->size()) : Size(), [&](int64_t i) { return (*input)[i]; });
  }
  EXPECT(run.Run(), "the inputs do not fit");
  return run;
}

Program Parsed(const std::string& body) {
  Decoded decoded = Decode(Sealed(body));
  EXPECT(decoded.error.empty(), decoded.error << "\n" << body);
  return std::move(decoded.program);
}

Input Sizes(std::initializer_list<Size> sizes) { return std::vector<Size>(sizes); }

bool Has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

// x and y are both "n", and the output is too.
constexpr char kPair[] =
    "1:f 2\n8 vector 1 0 vector 1 1 const 1 0 dim 2 0 2 dim 2 1 2 eq 2 4 3 const 1 1 pack 1 3\n"
    "2 8:  x  n   8 0 8:  y  n   8 1\n"
    "1 5 6 1 1 2 6 2 12:y axis 0 is  4 10:, but n =  3\n1 7\n";

void TestVerdictsAndMessage() {
  const Program program = Parsed(kPair);
  const auto one = [](Size size) { return Sizes({size}); };
  EXPECT(Ran(program, {one(12), one(12)}).Verdict() == 1, "");
  EXPECT(!Ran(program, {one({}), one({})}).Verdict(), "two unknown sizes are not equal");
  EXPECT(!Ran(program, {Input(), one(3)}).Verdict(), "");
  const Interpreter broken = Ran(program, {one(3), one(12)});
  EXPECT(broken.Verdict() == 0, "");
  const std::string message = Message(broken, "at f.py:1");
  EXPECT(message ==
             "f: y axis 0 is 12, but n = 3\n  x  n  (3,)\n  y  n  (12,)\n         ^^\n  at f.py:1",
         message);
  EXPECT(Message(broken, "") + "\n  at f.py:1" == message, Message(broken, ""));
  Interpreter partial = Ran(program, {Input(), one(7)});
  EXPECT(!partial.Item(program.outputs[0], 0), "");
  partial.AssumeChecksHold();
  EXPECT(partial.Item(program.outputs[0], 0) == 7, "");
  EXPECT(!Interpreter(program).Run(), "it has no inputs");
}

void TestANewerFormatIsNamed() {
  const std::string error = Decode(Sealed("anything", 2)).error;
  EXPECT(Has(error, "format version 2, but this library reads up to 1."), error);
  EXPECT(Has(Decode(Sealed(kPair, 0)).error, "out of range"), "there is no format 0");
}

void TestEachFaultIsNamed() {
  const struct {
    const char *good, *bad, *says;
  } kCases[] = {
      {"0: 0 0 0 0 0\n", "0: 0 0 0 0 0\n0\n", "text follows its end"},
      {"0: 1 0 0 0 0\n", "0:  0 0 0 0\n", "malformed"},
      {"0: 1 0 0 0 0\n", "0: 1x 0 0 0 0\n", "malformed"},
      {"0: 0 1 const 1 -9223372036854775808 0 0 0\n", "0: 0 1 const 1 9223372036854775808 0 0 0\n",
       "beyond 64 bits"},
      {"0: 1 1 vector 1 0 0 0 0\n", "0: 1 1 vector 1 1 0 0 0\n", "out of range"},
      {"0: 1 1 vector 1 0 0 0 1 0\n", "0: 1 1 scalar 1 0 0 0 1 0\n", "the wrong type"},
      {"0: 0 1 pack 0 1 0: 0 0 0 0\n", "0: 0 1 pack 0 1 0: -1 0 0 0\n", "out of range"},
      {"0: 0 1 pack 0 1 0: 1048576 0 0 0\n", "0: 0 1 pack 0 1 0: 1048577 0 0 0\n", "out of range"},
      {"0: 0 2 all 0 pack 0 1 0: 0 1 1 0 0 1 0 0 0 0 0\n",
       "0: 0 2 all 0 pack 0 1 0: 0 1 1 0 0 1 1 0 0 0 0\n", "out of range"},
  };
  for (const auto& [good, bad, says] : kCases) {
    Parsed(good);
    EXPECT(Has(Decode(Sealed(bad)).error, says), bad << Decode(Sealed(bad)).error);
  }
}

void TestEdgesOfSteps() {
  EXPECT(Apply(Op::kMod, INT64_MIN, -1) == 0, "the processor would trap");
  EXPECT(Select({}, 3, 3) == 3 && !Select({}, 3, 4), "");
  const Program program = Parsed("0: 1 2 scalar 1 0 all 0 0 0 0\n");
  const Interpreter run = Ran(program, {Sizes({3})});
  EXPECT(run.Scalar(0) == 3 && run.Scalar(1) == 1 && run.Verdict() == 1, "");
  EXPECT(!Ran(program, {Sizes({3, 3})}).Scalar(0), "two sizes are no scalar");
}

void TestShapesThatMustBeTheSameFillEachOtherIn() {
  const Program program = Parsed("0: 2 3 vector 1 0 vector 1 1 same 2 0 1 0 1 2 2 0 0 0\n");
  const auto assumed = [&](Input a, Input b) {
    Interpreter run = Ran(program, {a, b});
    run.AssumeChecksHold();
    return ResultText(run, 0) + " " + ResultText(run, 1);
  };
  EXPECT(assumed(Sizes({2, {}}), Sizes({{}, 3})) == "(2, 3) (2, 3)", "");
  EXPECT(assumed(Sizes({2, {}}), Input()) == "(2, None) (2, None)", "");
  EXPECT(assumed(Sizes({2, {}}), Sizes({4, 5, 6})) == "(2, None) (4, 5, 6)", "");
  EXPECT(assumed(Input(), Input()) == "None None", "");
}

std::string Times(int count, const std::string& text) {
  return count ? text + Times(count - 1, text) : "";
}

void TestLongMessagesAreCutShort() {
  const Program shape = Parsed("0: 1 1 vector 1 0 0 0 0\n");
  const auto ones = [&](int rank) {
    return ResultText(Ran(shape, {std::vector<Size>(rank, 1)}), 0);
  };
  EXPECT(ones(64) == "(" + Times(63, "1, ") + "1)", ones(64));
  EXPECT(ones(65) == "(" + Times(64, "1, ") + "...)", ones(65));
  const auto failures = [](int count) {
    const std::string checks = to_string(count) + Times(count, " 0 1 0 1 2:no -1");
    return Message(Ran(Parsed("1:f 0 2 any 0 all 0 0 " + checks + " 0\n"), {}), "");
  };
  EXPECT(failures(20) == "f: no" + Times(19, "\n  and no"), failures(20));
  EXPECT(failures(21) == failures(20) + "\n  and 1 more", failures(21));
}

void TestAHugeVectorIsUnknown() {
  const Program program = Parsed("0: 1 2 scalar 1 0 iota 1 0 0 0 0\n");
  const auto length = [&](int64_t size) { return Ran(program, {Sizes({size})}).Length(1); };
  constexpr int64_t kLongest = (1 << 22) + 64 - 2;  // the budget for one input, less two cells
  EXPECT(length(kLongest) == kLongest, "");
  EXPECT(!length(kLongest + 1) && !length(INT64_MAX), "");
}

int64_t RandomNumber() {
  constexpr int64_t kEdges[] = {INT64_MIN, INT64_MIN + 1, INT64_MAX, int64_t{1} << 32};
  return Below(12) ? Below(8) - 3 : kEdges[Below(std::size(kEdges))];
}

// A well-typed program that may use any step.
std::string RandomBody() {
  std::vector<int64_t> scalars = {0}, vectors = {1};
  const auto pick = [&](char type) {
    if (type == 'n' || type == 'i') return to_string(type == 'n' ? RandomNumber() : Below(kInputs));
    const std::vector<int64_t>& steps = type == 'v' ? vectors : scalars;
    return to_string(steps[Below(steps.size())]);
  };
  const int64_t count = 2 + Below(30);
  std::string body =
      "1:f " + to_string(kInputs) + "\n" + to_string(count) + " const 1 2 vector 1 0";
  for (int64_t index = 2; index < count; ++index) {
    const Signature& step = kSignatures[Below(3) ? Below(std::size(kSignatures)) : Below(3)];
    const std::string types(step.operands == "*" ? std::string(Below(4), 's') : step.operands);
    body += " " + std::string(step.name) + " " + to_string(types.size());
    for (char type : types) body += " " + pick(type);
    (step.result == 'v' ? vectors : scalars).push_back(index);
  }
  body += "\n1 3:row 3 " + pick('v') + "\n2";
  for (int check = 0; check < 2; ++check) {
    for (const char* before : {" ", " ", " 1 0 ", " ", " 2 2:is "}) body += before + pick('s');
    body += " 3:and " + pick('v');
  }
  return body + "\n1 " + pick('v') + "\n";
}

std::vector<Input> RandomInputs(int64_t count) {
  std::vector<Input> inputs;
  while (count--) {
    std::vector<Size> sizes(Below(2) ? 1 : Below(5));
    for (Size& size : sizes) size = RandomNumber();
    inputs.push_back(sizes);
  }
  return inputs;
}

std::vector<Input> PartlyHidden(std::vector<Input> inputs) {
  for (Input& input : inputs) {
    for (Size& size : *input) size = Below(3) ? size : Size();
    if (!Below(5)) input.reset();
  }
  return inputs;
}

// Does all that an op might. Tells whether there was a message.
bool Exercise(Interpreter run) {
  const bool rejects = run.Verdict() == 0 && !Message(run, "here").empty();
  run.AssumeChecksHold();
  for (int64_t output : run.program().outputs) ResultText(run, output);
  return rejects;
}

// This is why a shape function or XLA raises no false alarm.
void TestWhatIsKnownFromPartOfTheInputsIsTrueOfAll() {
  int64_t compared = 0, rejected = 0;
  for (int round = 0; round < 20000; ++round) {
    const std::string body = RandomBody();
    const Program program = Parsed(body);
    const std::vector<Input> inputs = RandomInputs(kInputs);
    const Interpreter all = Ran(program, inputs);
    const Interpreter part = Ran(program, PartlyHidden(inputs));
    for (size_t step = 0; step < program.steps.size(); ++step) {
      if (!part.Length(step)) continue;
      EXPECT(part.Length(step) == all.Length(step), body << "step " << step);
      for (int64_t index = 0; index < *part.Length(step); ++index) {
        if (!part.Item(step, index)) continue;
        EXPECT(part.Item(step, index) == all.Item(step, index), body << "step " << step);
        ++compared;
      }
    }
    rejected += Exercise(all) + Exercise(part);
  }
  EXPECT(compared > 100000 && rejected > 1000, compared << " " << rejected);
}

std::string Damaged(std::string text) {
  const size_t at = Below(text.size());
  switch (Below(5)) {
    case 0: return text.substr(0, at);
    case 1: return text.erase(at, 1 + Below(4));
    case 2: return text.insert(at, to_string(RandomNumber()));
    case 3: return text.replace(at, 1, 1, char('0' + Below(10)));
    default: return text.replace(at, 1, 1, char(generator()));
  }
}

void TestDamageIsNoticed() {
  for (int round = 0; round < 20000; ++round) {
    const std::string body = RandomBody(), damaged = Damaged(body), sealed = Sealed(body);
    const std::string heading = sealed.substr(0, sealed.size() - body.size());
    EXPECT(Decode(heading + damaged).error.empty() == (damaged == body), heading << damaged);
    Decode(Damaged(heading) + body);
  }
}

void TestDamageUnderARightChecksumIsHarmless() {
  int refused = 0, ran = 0;
  for (int round = 0; round < 40000; ++round) {
    const Decoded decoded = Decode(Sealed(Damaged(RandomBody())));
    if (!decoded.error.empty()) {
      ++refused;
    } else if (decoded.program.input_count < 100) {
      Exercise(Ran(decoded.program, PartlyHidden(RandomInputs(decoded.program.input_count))));
      ++ran;
    }
  }
  EXPECT(refused > 1000 && ran > 1000, refused << " " << ran);
}

}  // namespace
}  // namespace tfshapecheck

int main() {
  tfshapecheck::TestVerdictsAndMessage();
  tfshapecheck::TestANewerFormatIsNamed();
  tfshapecheck::TestEachFaultIsNamed();
  tfshapecheck::TestEdgesOfSteps();
  tfshapecheck::TestShapesThatMustBeTheSameFillEachOtherIn();
  tfshapecheck::TestLongMessagesAreCutShort();
  tfshapecheck::TestAHugeVectorIsUnknown();
  tfshapecheck::TestWhatIsKnownFromPartOfTheInputsIsTrueOfAll();
  tfshapecheck::TestDamageIsNoticed();
  tfshapecheck::TestDamageUnderARightChecksumIsHarmless();
}
