#include "target/object/names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <map>
#include <unordered_map>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/text.h"

// Without this, libiberty's header declares basename() again, and differently.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace warpsight::binary {
namespace {

constexpr size_t longest_mangled = 32'768;  // the demangler keeps about 100 bytes a character on the stack
constexpr size_t longest_demangled = 1 << 20;
constexpr size_t short_enough = 64;
constexpr size_t least_room_for_arguments = 24;

bool is_word_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

// Where the bracket that closes `text` opens.
size_t opening_of_last_bracket(std::string_view text, char open, char close) {
  int depth = 0;
  for (size_t at = text.size(); at-- > 0;) {
    depth += text[at] == close ? 1 : 0;
    if (text[at] == open && --depth == 0) return at;
  }
  return text.size();
}

std::string take_last_bracket(std::string_view& text, char open, char close) {
  const size_t start = text.ends_with(close) ? opening_of_last_bracket(text, open, close) : text.size();
  std::string bracket(text.substr(start));
  text = text.substr(0, start);
  return bracket;
}

// Drops namespaces and the casts before enumerators, which are most of a long argument list.
std::string simplified(std::string_view text) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with(anonymous)) {
      at += anonymous.size() - 1;
    } else if (rest.starts_with("::") && !result.empty() && is_word_character(result.back())) {
      while (!result.empty() && is_word_character(result.back())) result.pop_back();
      ++at;
    } else if (rest.size() > 1 && rest[0] == ')' && std::isdigit(static_cast<unsigned char>(rest[1])) != 0) {
      result.resize(std::min(result.rfind('('), result.size()));
    } else if (!rest.starts_with(" >")) {
      result += rest[0];
    }
  }
  return result;
}

// An argument list's words, in order: "<Shape<128, 64>, float>" has Shape, 128, 64 and float.
std::vector<std::string_view> words_of(std::string_view arguments) {
  std::vector<std::string_view> words;
  while (!arguments.empty()) {
    const size_t end = std::min(arguments.find_first_of("<>, "), arguments.size());
    if (end > 0) words.push_back(arguments.substr(0, end));
    arguments.remove_prefix(std::min(end + 1, arguments.size()));
  }
  return words;
}

// Names the instances of one template. Where the arguments are too long, those that all instances share are left
// out, so that what remains tells them apart.
void name_instances(const std::vector<NameParts>& parts, const std::vector<size_t>& instances,
                    std::vector<std::string>& names) {
  std::vector<std::vector<std::string_view>> words(instances.size());
  std::ranges::transform(instances, words.begin(), [&](size_t index) { return words_of(parts[index].arguments); });
  std::vector<bool> shared(words.front().size(), instances.size() > 1);
  for (const std::vector<std::string_view>& other : words) {
    for (size_t at = 0; at < shared.size(); ++at) {
      if (at >= other.size() || other[at] != words.front()[at]) shared[at] = false;
    }
  }
  for (size_t instance = 0; instance < instances.size(); ++instance) {
    const NameParts& name = parts[instances[instance]];
    const size_t room = std::max(short_enough - std::min(name.base.size(), short_enough), least_room_for_arguments);
    std::string telling;
    for (size_t at = 0; at < words[instance].size() && telling.size() <= room; ++at) {
      if (at >= shared.size() || !shared[at]) telling += fmt::format(", {}", words[instance][at]);
    }
    if (name.arguments.size() <= room) {
      names[instances[instance]] = name.base + name.arguments;
    } else if (instances.size() == 1 || telling.empty()) {
      names[instances[instance]] = name.base + shortened(name.arguments, room) + ">";
    } else {
      names[instances[instance]] = name.base + shortened("<..." + telling, room) + ">";
    }
  }
}

// Gives each name that is not alone its `longer` form; if `only_where_enough`, only in groups that this sets apart.
void set_apart(std::vector<std::string>& names, bool only_where_enough,
               const std::function<std::string(size_t)>& longer) {
  std::unordered_map<std::string, std::vector<size_t>> groups;
  for (size_t index = 0; index < names.size(); ++index) groups[names[index]].push_back(index);
  for (const auto& [name, group] : groups) {
    if (group.size() == 1) continue;
    std::map<std::string, size_t> forms;
    for (const size_t index : group) forms[longer(index)] = index;
    if (only_where_enough && forms.size() < group.size()) continue;
    for (const auto& [form, index] : forms) names[index] = form;
  }
}

}  // namespace

std::string demangle(std::string_view name) {
  if (!name.starts_with("_Z") || name.size() > longest_mangled) return std::string(name);
  std::string text;
  const auto collect = [](const char* piece, size_t size, void* collected) {
    // A short name can refer to itself so that it doubles at each step.
    if (static_cast<std::string*>(collected)->append(piece, size).size() > longest_demangled) throw Error("too long");
  };
  try {
    // The C++ runtime's own demangler gives up at 1,024 characters, which CUTLASS's kernels pass.
    constexpr int options = DMGL_PARAMS | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;
    if (cplus_demangle_v3_callback(std::string(name).c_str(), options, collect, &text) != 0) return text;
  } catch (const Error&) {
    // Shown as it is.
  }
  return std::string(name);
}

NameParts split_name(std::string_view demangled) {
  NameParts parts;
  parts.parameters = take_last_bracket(demangled, '(', ')');
  parts.arguments = take_last_bracket(demangled, '<', '>');
  const size_t last_scope = demangled.rfind("::");
  const size_t start = last_scope == std::string_view::npos ? 0 : last_scope + 2;
  parts.scope = demangled.substr(0, start);
  parts.base = demangled.substr(start);
  return parts;
}

NameParts split_shown_name(std::string_view demangled) {
  constexpr std::string_view of_type = "typeinfo name for ";
  if (!demangled.starts_with(of_type)) return split_name(demangled);
  constexpr std::array<std::string_view, 5> noise = {"(anonymous namespace)::", "::operator()", " const", "{", "}"};
  std::string plain;
  size_t depth = 0;  // in lists of parameters
  for (std::string_view rest = demangled.substr(of_type.size()); !rest.empty();) {
    const auto* skipped = std::ranges::find_if(noise, [&](std::string_view one) { return rest.starts_with(one); });
    if (skipped != noise.end()) {
      rest.remove_prefix(skipped->size());
      continue;
    }
    depth += rest[0] == '(' ? 1 : 0;
    if (depth == 0) plain += rest[0];
    depth -= rest[0] == ')' && depth != 0 ? 1 : 0;
    rest.remove_prefix(1);
  }
  NameParts parts = split_name(plain);
  if (parts.base.starts_with("lambda#")) parts = {.base = shortened(plain, short_enough)};
  return parts;
}

std::vector<std::string> short_names(const std::vector<std::string>& names) {
  std::vector<std::string_view> distinct(names.begin(), names.end());
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());

  std::vector<NameParts> parts(distinct.size());
  parallel_for(distinct.size(), [&](size_t index) {
    parts[index] = split_shown_name(demangle(distinct[index]));
    parts[index].arguments = simplified(parts[index].arguments);
    parts[index].parameters = shortened(simplified(parts[index].parameters), short_enough);
  });
  std::map<std::string_view, std::vector<size_t>> templates;
  for (size_t index = 0; index < parts.size(); ++index) templates[parts[index].base].push_back(index);
  std::vector<std::string> brief(distinct.size());
  for (const auto& [base, instances] : templates) name_instances(parts, instances, brief);

  set_apart(brief, true, [&](size_t index) { return shortened(parts[index].scope, short_enough) + brief[index]; });
  set_apart(brief, true, [&](size_t index) { return brief[index] + parts[index].parameters; });
  set_apart(brief, false, [&](size_t index) {
    return fmt::format("{} #{}", brief[index], content_hash(as_bytes(distinct[index])).substr(0, 8));
  });

  std::vector<std::string> result(names.size());
  std::ranges::transform(names, result.begin(), [&](std::string_view name) {
    return brief[std::ranges::lower_bound(distinct, name) - distinct.begin()];
  });
  return result;
}

}  // namespace warpsight::binary
