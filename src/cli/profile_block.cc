#include "cli/profile_block.h"

#include <iostream>

#include "base/text.h"
#include "cli/shared.h"
#include "formats/json.h"

namespace warpsight::cli {
namespace {

void add_given_sources(const formats::Json& given, profile::Profile& profile) {
  std::set<std::string_view> files;
  for (const profile::Kernel& kernel : profile.kernels) {
    for (const binary::InlineChain& chain : kernel.listing.locations) {
      for (const binary::SourceFrame& frame : chain) files.insert(frame.file);
    }
  }
  for (const profile::Caller& caller : profile.timeline.callers) {
    for (const binary::SourceFrame& frame : caller.frames) files.insert(frame.file);
  }
  for (const std::string_view file : files) {
    const auto text = given.find(file);
    if (text == given.end()) continue;
    profile.sources[std::string(file)] = *text;
    std::erase_if(profile.diagnostics, [&](const profile::Diagnostic& one) {
      return one.code == "no-source-text" && contains(one.message, file);
    });
  }
}

void explain_unseen_code(profile::Profile& profile) {
  for (profile::Kernel& kernel : profile.kernels) {
    for (auto& [name, collection] : kernel.measured.collected) {
      if (collection.reason == session::code_not_shown)
        collection.reason += "; inside the block, launch it once outside a graph";
    }
  }
}

}  // namespace

profile::Profile record_block(session::Recording recording) {
  if (recording.rerun || recording.window.kill) throw Error("a block can be neither run again nor killed");
  if (!recording.window.range.empty())
    throw Error("NVTX ranges are seen only from a program's start; put the block there, or use 'warpsight profile'");
  formats::Json sources;
  recording.host = [&](const Path& socket) {
    write_output("", socket.string() + "\n");
    // Workers that were forked in the block keep the pipe open.
    std::string line;
    std::getline(std::cin, line);
    sources = formats::Json::parse(line);
  };
  profile::Profile profile = session::record(recording);
  add_given_sources(sources, profile);
  explain_unseen_code(profile);
  return profile;
}

}  // namespace warpsight::cli
