#include "formats/html/page.h"

#include "formats/html/html.h"
#include "formats/html/packing.h"

// From web/embed.cc.
extern "C" const char warpsight_page_script[], warpsight_page_style[], warpsight_page_notices[];

namespace warpsight::formats {
namespace {

// Two printable characters for each 13 bits, which is 8% less than base64. None is '<', so nothing can end the element.
std::string base91(Bytes bytes) {
  constexpr uint32_t base = 91;
  constexpr int group_bits = 13;
  std::string text;
  uint32_t bits = 0;
  int count = 0;
  const auto put_group = [&] {
    const uint32_t group = bits & ((1U << group_bits) - 1);
    for (const uint32_t digit : {group % base, group / base})
      text += '#' + digit == '<' ? '!' : static_cast<char>('#' + digit);
    bits >>= group_bits;
    count -= group_bits;
  };
  for (const uint8_t byte : bytes) {
    bits |= uint32_t{byte} << count;
    count += 8;
    if (count >= group_bits) put_group();
  }
  if (count > 0) put_group();
  return text;
}

}  // namespace

std::string html_chunk(std::string_view id, Json content) {
  const Buffer packed = packed_json(std::move(content));
  return fmt::format("<script type=\"application/octet-stream\" id=\"data-{}\" data-bytes=\"{}\">{}</script>\n", id,
                     packed.size(), base91(packed));
}

std::string html_page(std::span<const std::string> chunks) {
  if (warpsight_page_script[0] == '\0')
    throw Error("this warpsight has no HTML report, since npm could not fetch its packages when it was built");
  std::string page = fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; font-src data:; img-src data:">
<meta name="generator" content="warpsight {}">
<title>warpsight</title>
<link rel="icon" href="data:,">
<style>{}</style>
</head>
<body>
<div id="page"><p class="blank">This report needs JavaScript. If that is on, the file is still loading, or was cut
short.</p></div>
)",
                                 WARPSIGHT_VERSION, warpsight_page_style);
  for (const std::string& chunk : chunks) page += chunk;
  return page + fmt::format(
                    "<script>{}</script>\n<script type=\"text/plain\" id=\"notices\">\n{}</script>\n"
                    "</body>\n</html>\n",
                    warpsight_page_script, warpsight_page_notices);
}

std::string html_comparison(std::string_view document) {
  return html_page(std::array{html_chunk("index", Json::parse(document))});
}

}  // namespace warpsight::formats
