// Puts the bundled page into the program. It is a target of its own, so that a change to the page recompiles only this.
#define EMBED(name, ...)                          \
  asm(".pushsection .rodata\n"                    \
      ".global " name "\n" name ":\n" __VA_ARGS__ \
      ".byte 0\n"                                 \
      ".popsection")
#ifdef BUNDLE_FOLDER
#define FILE_AT(path) ".incbin \"" path "\"\n"
#else
#define FILE_AT(path) ""
#endif
#define NOTICE(package) ".ascii \"\\n" package "\\n\\n\"\n" FILE_AT(PACKAGES_FOLDER "/" package "/LICENSE")

EMBED("warpsight_page_script", FILE_AT(BUNDLE_FOLDER "/main.js"));
EMBED("warpsight_page_style", FILE_AT(BUNDLE_FOLDER "/main.css"));
// These licences ask to go with every copy, and every report is one.
EMBED("warpsight_page_notices", NOTICE("preact") NOTICE("uplot") NOTICE("@fontsource-variable/inter")
                                    NOTICE("@fontsource-variable/jetbrains-mono"));
