// Plays an emulator through pointers to its functions. console.py fills in a Console.
#pragma once

#include <cstdint>

#include "screens.h"

struct Console {
  void* emulator;
  int (*act)(void* emulator, int action, float paddle_strength);
  int (*lives)(void* emulator);
  bool (*game_over)(void* emulator, bool with_truncation);
  const uint8_t* screen;  // The emulator's own.
  const uint8_t* ram;     // Likewise.
  const Shrink* shrink;
  uint8_t *screens, *frame;
  uint8_t* screens_of_frame;  // Those that the frame was made from, if `has_frame`.

  const int32_t* place_values;  // What a unit of each byte of RAM adds to the score.
  int64_t score_jump;           // What the score changes by as it rolls over. Never 0.

  // What a graph has played: the last state, and an action and a reward for each step.
  uint8_t* state;
  int32_t (*log)[2];
  int32_t log_capacity, logged_steps, terminal;

  int32_t frames, reward, life_lost;  // What the last call of custom_ops_play did.
  int32_t has_frame;
};

// Emulates a frame for each action, keeps the screens of the last two, and shrinks them.
extern "C" void custom_ops_play(Console* console, const uint8_t* actions, int32_t count,
                                bool until_game_over, bool until_life_lost);

// Returns the console that custom_ops_register_console gave this number, or null. A graph holds the
// number and not the address, so that one which outlives its console, or comes from a file, cannot
// reach into memory.
Console* FindConsole(int64_t number);
