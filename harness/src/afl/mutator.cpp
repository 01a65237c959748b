// The custom mutator that afl-fuzz loads. It only asks for each mutant, in the way that relay.rs describes.

#include <cstdint>
#include <cstdlib>
#include <string>
#include <sys/socket.h>

namespace {

constexpr int SocketFd = 197;
constexpr char Mutate = 'm';
// There are few, since a compile is slow and every entry of the queue should get its turn.
constexpr unsigned MutantsPerParent = 8;

struct State {
  // Seeds the next mutation. Its upper half is afl-fuzz's own seed, and its lower half counts.
  uint64_t Number;
  std::string Mutant;
};

std::string word(uint64_t Value) { return {reinterpret_cast<char *>(&Value), sizeof Value}; }

std::string frame(const char *Bytes, size_t Size) { return word(Size).append(Bytes, Size); }

bool receive(void *Into, size_t Size) { return recv(SocketFd, Into, Size, MSG_WAITALL) == ssize_t(Size); }

} // namespace

extern "C" {

State *afl_custom_init(void *, unsigned Seed) { return new State{uint64_t(Seed) << 32, {}}; }

void afl_custom_deinit(State *Self) { delete Self; }

unsigned afl_custom_fuzz_count(State *, const char *, size_t) { return MutantsPerParent; }

// Once the campaign is gone this gives no bytes, which afl-fuzz skips until its signal to stop arrives.
size_t afl_custom_fuzz(State *Self, const char *Parent, size_t ParentSize, char **Out, const char *Other,
                       size_t OtherSize, size_t) {
  std::string Question = Mutate + word(Self->Number++) + frame(Parent, ParentSize) + frame(Other, OtherSize);
  size_t Size = 0;
  bool Answered = send(SocketFd, Question.data(), Question.size(), MSG_NOSIGNAL) == ssize_t(Question.size()) &&
                  receive(&Size, sizeof Size);
  Self->Mutant.resize(Answered ? Size : 0);
  *Out = Self->Mutant.data();
  return Answered && receive(*Out, Size) ? Size : 0;
}
}
