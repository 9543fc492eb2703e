#include "base/python.h"

#include <fnmatch.h>

#include <array>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

#include "base/search_path.h"

namespace warpsight {
namespace {

constexpr std::chrono::seconds python_deadline{20};

bool is_named_python(const Path& path) {
  return fnmatch("python*([0-9.])?(t)", path.filename().c_str(), FNM_EXTMATCH) == 0;
}

// Links are not followed: a virtual environment's Python is a link to one that has other packages.
std::optional<Path> program_called(const std::string& word) {
  const std::optional<Path> path = contains(word, "/") ? Path(word) : find_on_path(word);
  if (!path || !is_program(*path)) return std::nullopt;
  return std::filesystem::absolute(*path);
}

void append_words(std::vector<std::string>& words, const std::string& text) {
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.push_back(word);
}

// What may name the interpreter of a script such as torchrun.
std::vector<std::string> interpreter_words(const Path& script) {
  std::array<char, 256> start{};
  std::ifstream(script).get(start.data(), start.size());
  std::vector<std::string> words;
  if (!std::string_view(start.data()).starts_with("#!")) return words;
  append_words(words, start.data() + 2);
  // Where an environment's path is long or has a space, pip's scripts start with sh.
  std::error_code missing;
  if (const Path prefix = script.parent_path().parent_path();
      exists(prefix / "pyvenv.cfg", missing) || exists(prefix / "conda-meta", missing))
    words.push_back(script.parent_path() / "python");
  return words;
}

PythonFolders ask_python(const Path& python) {
  // The first separator ends whatever the interpreter's start-up prints.
  constexpr const char* question =
      R"(import os, sys; sys.stdout.flush(); os.write(1, os.fsencode("\0".join(["", sys.prefix, *sys.path, ""]))))";
  PythonFolders folders;
  try {
    const Completed answer = run_helper({python, "-c", question}, python_deadline);
    const std::vector<std::string_view> parts = split(answer.output, '\0');
    if (answer.status != 0 || parts.size() < 3) return folders;
    folders.prefix = parts[1];
    // That leaves out the current folder, from which nothing should be run unasked.
    for (size_t index = 2; index + 1 < parts.size(); ++index) {
      if (parts[index].starts_with('/')) folders.packages.emplace_back(parts[index]);
    }
  } catch (const Error&) {
    // It has nothing to offer.
  }
  return folders;
}

}  // namespace

std::vector<Path> find_pythons(const std::vector<std::string>& command) {
  // The Python may follow a launcher such as mpirun, or be inside the argument of sh -c.
  std::vector<std::string> words;
  for (const std::string& argument : command) {
    words.push_back(argument);
    if (contains(argument, " ")) append_words(words, argument);
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const Path prefix = environment_variable(variable); !prefix.empty()) words.push_back(prefix / "bin/python");
  }
  words.insert(words.end(), {"python3", "python"});

  std::vector<Path> pythons;
  const auto add = [&](const std::optional<Path>& program) {
    if (program && is_named_python(*program) && std::ranges::count(pythons, *program) == 0) pythons.push_back(*program);
  };
  for (const std::string& word : words) {
    const std::optional<Path> program = program_called(word);
    add(program);
    if (!program) continue;
    for (const std::string& interpreter : interpreter_words(*program)) add(program_called(interpreter));
  }
  return pythons;
}

const PythonFolders& folders_of_python(const Path& python) {
  static std::mutex mutex;
  static std::map<Path, PythonFolders> answers;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = answers.try_emplace(python);
  if (is_new) entry->second = ask_python(python);
  return entry->second;
}

}  // namespace warpsight
