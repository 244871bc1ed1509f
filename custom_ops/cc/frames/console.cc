#include "console.h"

#include <algorithm>
#include <mutex>
#include <vector>

namespace {

constexpr int kRamBytes = 128;

std::mutex registry_mutex;
std::vector<Console*> registry;

// Returns the score in RAM, where each byte holds two decimal digits.
int32_t ReadScore(const Console& c) {
  int32_t score = 0;
  for (int i = 0; i < kRamBytes; ++i) {
    score += c.place_values[i] * (10 * (c.ram[i] >> 4) + (c.ram[i] & 15));
  }
  return score;
}

// Emulates a frame, and returns the points won in it. testbed/envs/atari/roll_over.py explains.
int32_t PlayFrame(const Console& c, int action) {
  const int32_t before = ReadScore(c);
  int32_t reward = c.act(c.emulator, action, 1);
  const int32_t change_in_ram = ReadScore(c) - before;
  const double jump = c.score_jump;
  if (change_in_ram / jump > 0.99) reward = change_in_ram;
  return reward - c.score_jump * std::max(0, static_cast<int>(reward / jump + 0.5));
}

}  // namespace

// For Python to check its copies of the two structs against.
extern "C" int custom_ops_console_bytes() { return sizeof(Console); }
extern "C" int custom_ops_shrink_bytes() { return sizeof(Shrink); }

extern "C" int custom_ops_register_console(Console* console) {
  const std::lock_guard lock(registry_mutex);
  registry.push_back(console);
  return registry.size() - 1;
}

extern "C" void custom_ops_unregister_console(int number) {
  const std::lock_guard lock(registry_mutex);
  registry[number] = nullptr;
}

Console* FindConsole(int64_t number) {
  const std::lock_guard lock(registry_mutex);
  return static_cast<uint64_t>(number) < registry.size() ? registry[number] : nullptr;
}

extern "C" void custom_ops_play(Console* console, const uint8_t* actions, int32_t count,
                                bool until_game_over, bool until_life_lost) {
  Console& c = *console;
  const int64_t size = c.shrink->rows.inputs * c.shrink->columns.inputs;
  const int lives = c.lives(c.emulator);
  c.frames = c.reward = c.life_lost = 0;
  while (c.frames < count) {
    c.reward += PlayFrame(c, actions[c.frames++]);
    c.life_lost |= c.lives(c.emulator) < lives;
    const int32_t frames_left = count - c.frames;
    if (frames_left < 2) std::copy_n(c.screen, size, c.screens + (1 - frames_left) * size);
    if (until_game_over && c.game_over(c.emulator, true)) break;
    if (until_life_lost && c.life_lost) break;
  }
  ShrinkScreens(c.shrink, c.screens, c.has_frame ? c.screens_of_frame : nullptr, c.frame);
  std::copy_n(c.screens, 2 * size, c.screens_of_frame);
  c.has_frame = true;
}
