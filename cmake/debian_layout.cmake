# Brings the tree that CPack has staged in line with Debian's policy.
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
set(doc "${share}/doc/warpsight")

file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")

file(READ "${doc}/NOTICE" notice)
file(WRITE "${doc}/copyright" "${notice}\nOn Debian, the Apache License 2.0 is in /usr/share/common-licenses/Apache-2.0,\n"
  "and GNU's licences, such as /usr/share/common-licenses/LGPL-3, are beside it.\n")
file(REMOVE "${doc}/LICENSE")

set(ENV{LC_ALL} C)
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE "${doc}/changelog" "warpsight (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
  "  * Release ${CPACK_PACKAGE_VERSION}.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")
file(CHMOD "${doc}/copyright" "${doc}/changelog" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
execute_process(COMMAND gzip -9n "${doc}/changelog" "${share}/man/man1/warpsight.1" COMMAND_ERROR_IS_FATAL ANY)
