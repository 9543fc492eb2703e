// What an agent sends, as --save-records keeps it once it is unpacked, through to a profile.
#include "collect/session/assemble.h"
#include "collect/wire/codec.h"
#include "fuzz/fuzz.h"

namespace warpsight::fuzz {
namespace {

std::vector<Bytes> messages_in(Bytes stream) {
  std::vector<Bytes> messages;
  for (size_t at = 0; at < stream.size(); at += sizeof(uint32_t) + messages.back().size())
    messages.push_back(slice(stream, at + sizeof(uint32_t), read_at<uint32_t>(stream, at)));
  return messages;
}

void read_records(Bytes stream) {
  session::ProcessRecords process;
  try {
    for (const Bytes message : messages_in(stream)) process.take(wire::decode(message));
  } catch (const std::exception&) {
    // The server also keeps what came before.
  }
  static const sass::Disassembler disassembler = sass::Disassembler::find().value();
  const profile::KernelFilter filter;
  const profile::UserCode user_code;
  const std::span all(&process, 1);
  const bool sliced = stream.size() % 2 == 0;
  session::assemble({all, all, filter, user_code, &disassembler, true, {sliced, sliced}, all, all, all});
}

// Goes down to one field. A module is left as it is, so that its text is in the cache.
template <class T>
void change_field(T& value, Random& random) {
  if constexpr (wire::Record<T>) {
    std::vector<std::function<void()>> changes;
    const auto offer = [&](auto&... field) { (changes.emplace_back([&] { change_field(field, random); }), ...); };
    std::apply(offer, value.fields());
    if constexpr (std::is_same_v<T, wire::ModuleLoaded>) changes.resize(2);
    any_of(changes, random)();
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (wire::List<T>) {
      if (value.empty() || random() % 8 == 0) return value.resize(random() % (value.size() + 4));
    }
    if constexpr (std::is_same_v<T, wire::Blob>) {
      // Counters and samples lie far apart, among zeros.
      const auto used = std::find_if(value.begin() + random() % value.size(), value.end(), std::identity());
      change_in_place(value, used == value.end() ? Bytes(value) : Bytes(used, 1 + (value.end() - used - 1) % 16),
                      random);
    } else {
      change_field(any_of(value, random), random);
    }
  } else if constexpr (std::is_floating_point_v<T>) {
    value = std::bit_cast<T>(other_number(std::bit_cast<uint64_t>(value), random));
  } else {
    value = static_cast<T>(other_number(static_cast<uint64_t>(value), random));
  }
}

void mutate_records(Buffer& stream, Random& random) {
  const std::vector<Bytes> messages = messages_in(stream);
  const Bytes chosen = any_of(messages, random);
  const size_t how = random() % 16;
  wire::Message message;
  try {
    message = wire::decode(how == 0 ? any_of(messages, random) : chosen);
  } catch (const std::runtime_error&) {
    return;
  }
  if (how > 2) std::visit([&](auto& body) { change_field(body, random); }, message);
  Buffer changed = how == 1 ? Buffer() : wire::encode(message);
  if (how == 2 && !std::holds_alternative<wire::ModuleLoaded>(message))
    change_in_place(changed, Bytes(changed).subspan(sizeof(uint32_t)), random);
  const auto end = stream.begin() + (chosen.data() + chosen.size() - stream.data());
  stream.insert(stream.erase(end - chosen.size() - sizeof(uint32_t), end), changed.begin(), changed.end());
}

}  // namespace

const Reader records = {read_records, mutate_records, true};

}  // namespace warpsight::fuzz
