// The decoder, the interpreter and its messages. tests/test_native_steps.py holds the meaning of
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

// x and y are both "n", and the output is too.
constexpr char kPair[] =
    "1:f 2\n8 vector 1 0 vector 1 1 const 1 0 dim 2 0 2 dim 2 1 2 eq 2 4 3 const 1 1 pack 1 3\n"
    "2 8:  x  n   8 0 8:  y  n   8 1\n"
    "1 5 6 1 1 2 6 2 12:y axis 0 is  4 10:, but n =  3\n1 7\n";

void TestVerdictsAndMessage() {
  const Decoded decoded = Decode(Sealed(kPair));
  EXPECT(decoded.error.empty(), decoded.error);
  const Program& program = decoded.program;
  const auto one = [](Size size) { return Input(std::vector<Size>{size}); };
  EXPECT(Ran(program, {one(12), one(12)}).Verdict() == 1, "");
  EXPECT(!Ran(program, {one({}), one({})}).Verdict(), "two unknown sizes are not equal");
  EXPECT(!Ran(program, {Input(), one(3)}).Verdict(), "");
  const Interpreter broken = Ran(program, {one(3), one(12)});
  EXPECT(broken.Verdict() == 0, "");
  const std::string message = Message(broken, "at f.py:1");
  EXPECT(message ==
             "f: y axis 0 is 12, but n = 3\n  x  n  (3,)\n  y  n  (12,)\n         ^^\n  at f.py:1",
         message);
  Interpreter partial = Ran(program, {Input(), one(7)});
  EXPECT(!partial.Item(program.outputs[0], 0), "");
  partial.AssumeChecksHold();
  EXPECT(partial.Item(program.outputs[0], 0) == 7, "");
  EXPECT(!Interpreter(program).Run(), "it has no inputs");
}

void TestANewerFormatIsNamed() {
  const std::string error = Decode(Sealed("anything", 2)).error;
  EXPECT(error.find("format version 2") != std::string::npos, error);
}

void TestAHugeVectorIsUnknown() {
  const Decoded decoded = Decode(Sealed("0: 1 2 scalar 1 0 iota 1 0 0 0 0\n"));
  EXPECT(decoded.error.empty(), decoded.error);
  EXPECT(Ran(decoded.program, {std::vector<Size>{1000}}).Length(1) == 1000, "");
  EXPECT(!Ran(decoded.program, {std::vector<Size>{INT64_MAX}}).Length(1), "");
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
    const Decoded decoded = Decode(Sealed(body));
    EXPECT(decoded.error.empty(), decoded.error << "\n" << body);
    const std::vector<Input> inputs = RandomInputs(kInputs);
    const Interpreter all = Ran(decoded.program, inputs);
    const Interpreter part = Ran(decoded.program, PartlyHidden(inputs));
    for (size_t step = 0; step < decoded.program.steps.size(); ++step) {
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
  tfshapecheck::TestAHugeVectorIsUnknown();
  tfshapecheck::TestWhatIsKnownFromPartOfTheInputsIsTrueOfAll();
  tfshapecheck::TestDamageIsNoticed();
  tfshapecheck::TestDamageUnderARightChecksumIsHarmless();
}
