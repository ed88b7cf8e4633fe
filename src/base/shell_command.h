#pragma once

#include <string>
#include <string_view>

// Commands that are printed for people to run.
namespace tailrace {

// Quoted, if it must be, so that a POSIX shell takes it as one word and expands nothing in it.
std::string shell_word(std::string_view word);

// What follows a command's name so that it acts on one pipeline. Neither holds a secret.
struct PipelineWords {
  std::string for_command;
  // With every rule, since `run` takes none from the checkpoint. Empty if they are not known.
  std::string for_run;
};

// Advice names a command as `tailrace verify --repair` or 'tailrace recover', or with the word
// PIPELINE, since its author cannot know the pipeline. This puts the pipeline's words in, after
// the options of a quoted command so that what it does is read first. Apply it only once.
std::string complete_commands(std::string_view advice, const PipelineWords& words);

// From now on the log's warnings are completed too. For a process with one pipeline.
void complete_logged_commands(PipelineWords words);

}  // namespace tailrace
