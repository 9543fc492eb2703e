// One kernel's code in the layouts of nvdisasm and cuobjdump, which GPUscout-GUI parses again.
//
// That parser fails on an instruction without a source line, on a line that its file does not have, and on a path
// with a space in PTX. So every instruction is given a place here, and Sources makes every place exist.
#pragma once

#include "formats/json.h"
#include "formats/view.h"

namespace warpsight::gpuscout {

using formats::Json;

std::string pc_offset(uint32_t offset);

class Sources {
 public:
  explicit Sources(const profile::Profile& profile) : profile_(profile) {}

  // The file's number in PTX.
  size_t add(profile::Place place);
  static std::string name_of(std::string_view file);
  std::string ptx_directives() const;
  Json texts() const;

 private:
  struct File {
    size_t number = 0;
    uint32_t last_line = 0;
  };

  const profile::Profile& profile_;
  std::map<std::string, File> files_;
};

// Instructions are named by their indices.
class Listing {
 public:
  // `key` stands for the kernel's name.
  Listing(const profile::Kernel& listed, const std::string& key, const profile::UserCode& user_code, Sources& sources);

  uint32_t index_at(uint32_t offset) const;
  uint32_t line_of(uint32_t index) const { return places_[index].line; }
  // Of a branch.
  std::optional<uint32_t> target_of(uint32_t index) const;
  const std::string& label_at(uint32_t index) const { return labels_.at(index); }
  // Of an atomic, counted as the GUI does.
  uint32_t ptx_line_of(uint32_t index) const { return atomics_in_ptx_.contains(index) ? atomics_in_ptx_.at(index) : 0; }

  const profile::Kernel& kernel;
  std::string sass;
  std::string sass_registers;
  std::string ptx;

 private:
  void find_places(const profile::UserCode& user_code);
  void write_sass(const std::string& key, Sources& sources);
  void write_ptx(const std::string& key, Sources& sources);

  std::vector<profile::Place> places_;
  std::map<uint32_t, std::string> labels_;
  std::map<uint32_t, uint32_t> atomics_in_ptx_;
};

}  // namespace warpsight::gpuscout
