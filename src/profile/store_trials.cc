#include "profile/store_trials.h"

namespace warpsight::profile {

void write_trials(Database& database, const Profile& profile) {
  database.execute(R"(
CREATE TABLE trials(kernel INTEGER, trial INTEGER, rule TEXT, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER,
                    block_x INTEGER, block_y INTEGER, block_z INTEGER, dynamic_shared_bytes INTEGER,
                    untouched_ns INTEGER, patched_ns INTEGER, refusal TEXT);
CREATE TABLE trial_instructions(kernel INTEGER, trial INTEGER, "offset" INTEGER);
)");
  Statement trials = database.prepare_insert("trials");
  Statement instructions = database.prepare_insert("trial_instructions");
  for (size_t kernel = 0; kernel < profile.kernels.size(); ++kernel) {
    for (size_t number = 0; const Trial& trial : profile.kernels[kernel].measured.trials) {
      const auto& [grid, block, shared_bytes] = trial.shape;
      trials.run(kernel, number, trial.rule, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes,
                 null_if_zero(trial.untouched_ns), null_if_zero(trial.patched_ns), trial.refusal);
      for (const uint32_t offset : trial.offsets) instructions.run(kernel, number, offset);
      ++number;
    }
  }
}

void read_trials(Database& database, Profile& profile) {
  size_t kernel = 0;
  size_t number = 0;
  Trial trial;
  auto& [grid, block, shared_bytes] = trial.shape;
  for (Statement rows = database.prepare(
           "SELECT kernel, rule, grid_x, grid_y, grid_z, block_x, block_y, block_z, dynamic_shared_bytes, "
           "untouched_ns, patched_ns, refusal FROM trials ORDER BY kernel, trial");
       rows.next(kernel, trial.rule, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes,
                 trial.untouched_ns, trial.patched_ns, trial.refusal);) {
    require(kernel < profile.kernels.size(), "trials");
    profile.kernels[kernel].measured.trials.push_back(trial);
  }
  uint32_t offset = 0;
  for (Statement rows = database.prepare("SELECT kernel, trial, \"offset\" FROM trial_instructions ORDER BY 1, 2, 3");
       rows.next(kernel, number, offset);) {
    require(kernel < profile.kernels.size() && number < profile.kernels[kernel].measured.trials.size(),
            "trial_instructions");
    profile.kernels[kernel].measured.trials[number].offsets.push_back(offset);
  }
}

}  // namespace warpsight::profile
