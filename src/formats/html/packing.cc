#include "formats/html/packing.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/text.h"

namespace warpsight::formats {
namespace {

constexpr size_t shortest_packed_list = 64;
constexpr size_t shortest_packed_string = 1024;
constexpr char number_was_here = '\x01';
constexpr size_t longest_register_number = 9;

struct PackedTail {
  std::vector<std::string> parts;
  size_t size = 0;

  Json add(std::string_view kind, std::string part) {
    Json reference = {{"$packed", {kind, size, part.size()}}};
    size += parts.emplace_back(std::move(part)).size();
    return reference;
  }
};

Json packed_integers(const Json::array_t& list, PackedTail& tail) {
  const bool is_signed = std::ranges::any_of(list, [](const Json& one) { return one.get<int64_t>() < 0; });
  std::string bytes;
  for (const Json& one : list) {
    auto bits = one.get<uint64_t>();
    if (is_signed) bits = one.get<int64_t>() < 0 ? ~(bits << 1) : bits << 1;
    for (; bits >= 0x80; bits >>= 7) bytes += static_cast<char>(bits | 0x80);
    bytes += static_cast<char>(bits);
  }
  return tail.add(is_signed ? "signed" : "unsigned", std::move(bytes));
}

void move_long_values(Json& value, PackedTail& tail) {
  if (const auto* text = value.get_ptr<std::string*>(); text != nullptr && text->size() >= shortest_packed_string) {
    value = tail.add("text", *text);
  } else if (const auto* list = value.get_ptr<Json::array_t*>(); list != nullptr &&
                                                                 list->size() >= shortest_packed_list &&
                                                                 std::ranges::all_of(*list, &Json::is_number_integer)) {
    value = packed_integers(*list, tail);
  } else if (value.is_structured()) {
    for (Json& member : value) move_long_values(member, tail);
  }
}

// Each part is a block of its own, and so has a Huffman code of its own.
Buffer deflated(const std::vector<std::string>& parts) {
  z_stream stream{};
  if (deflateInit(&stream, Z_DEFAULT_COMPRESSION) != Z_OK) throw Error("out of memory while compressing the report");
  size_t room = 0;
  for (const std::string& part : parts) room += compressBound(part.size());
  Buffer packed(room);
  stream.next_out = packed.data();
  stream.avail_out = packed.size();
  int status = Z_OK;
  for (const std::string& part : parts) {
    stream.next_in = as_bytes(part).data();
    stream.avail_in = part.size();
    status = deflate(&stream, &part == &parts.back() ? Z_FINISH : Z_BLOCK);
  }
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) throw Error("cannot compress the report: zlib's status is {}", status);
  return packed;
}

// `number_for` gets the text before each number and its value, and gives what to keep if that is a register's.
template <class Coder>
Json without_registers(std::string_view text, Coder number_for) {
  constexpr std::string_view digits = "0123456789";
  std::string pattern;
  std::vector<int64_t> numbers;
  for (size_t at = 0; at < text.size();) {
    const size_t start = std::min(text.find_first_of(digits, at), text.size());
    const size_t end = std::min(text.find_first_not_of(digits, start), text.size());
    const std::string_view number = text.substr(start, end - start);
    const bool is_plain =
        number == "0" || (!number.empty() && number[0] != '0' && number.size() <= longest_register_number);
    const std::optional<int64_t> kept =
        is_plain ? number_for(text.substr(0, start), static_cast<int64_t>(leading_number(number).value_or(0)))
                 : std::nullopt;
    for (const char character : text.substr(at, (kept ? start : end) - at))
      pattern += character == number_was_here ? '?' : character;
    if (kept) {
      pattern += number_was_here;
      numbers.push_back(*kept);
    }
    at = end;
  }
  return {{"pattern", std::move(pattern)}, {"numbers", numbers}};
}

}  // namespace

Buffer packed_json(Json content) {
  PackedTail tail;
  move_long_values(content, tail);
  tail.parts.insert(tail.parts.begin(), content.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
  return deflated(tail.parts);
}

Json without_sass_registers(std::string_view lines) {
  return without_registers(lines, [](std::string_view before, int64_t number) {
    return before.ends_with('R') ? std::optional(number) : std::nullopt;
  });
}

Json without_ptx_registers(std::string_view lines) {
  std::map<std::string_view, int64_t> bases;
  size_t next_line = 0;  // where the first line begins in which no register has been seen
  return without_registers(lines, [&](std::string_view before, int64_t number) -> std::optional<int64_t> {
    const size_t sign = before.find_last_not_of("abcdefghijklmnopqrstuvwxyz");
    if (sign == std::string_view::npos || before[sign] != '%') return std::nullopt;
    int64_t& base = bases[before.substr(sign)];
    if (sign < next_line) return number - base;
    next_line = lines.find('\n', sign);
    return number - std::exchange(base, number);
  });
}

}  // namespace warpsight::formats
