# Bundles the page of the HTML reports. esbuild is a native program, so once the packages are there no Node is needed.
set(own_packages "${CMAKE_CURRENT_BINARY_DIR}/node_modules")
macro(find_web_packages)
  find_path(WEB_PACKAGES uplot/package.json NO_DEFAULT_PATH
    PATHS "${CMAKE_CURRENT_SOURCE_DIR}/node_modules" "${PROJECT_SOURCE_DIR}/.deps/web/node_modules" "${own_packages}")
endmacro()
find_web_packages()
# pip builds in a fresh clone, and perhaps with no network.
if(NOT WEB_PACKAGES)
  file(COPY package.json package-lock.json .npmrc DESTINATION .)
  execute_process(COMMAND npm ci --prefer-offline --omit=dev --fetch-retries=0 --no-audit --no-fund --loglevel=error
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" TIMEOUT 300)
  find_web_packages()
endif()
add_library(warpsight_page STATIC embed.cc)
set_target_properties(warpsight_page PROPERTIES UNITY_BUILD OFF)
file(GLOB esbuild "${WEB_PACKAGES}/@esbuild/*/bin/esbuild")
if(NOT esbuild)
  message(WARNING "npm could not fetch the packages of the HTML report, so this build has all but that format")
  return()
endif()
list(GET esbuild 0 esbuild)

file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS src/*)
set(bundle "${CMAKE_CURRENT_BINARY_DIR}/main.js" "${CMAKE_CURRENT_BINARY_DIR}/main.css")
add_custom_command(OUTPUT ${bundle}
  COMMAND "${CMAKE_COMMAND}" -E env "NODE_PATH=${WEB_PACKAGES}" "${esbuild}" src/main.tsx --bundle --minify
    --target=chrome111,firefox121,safari16.4 --loader:.woff2=dataurl --log-level=warning
    "--outdir=${CMAKE_CURRENT_BINARY_DIR}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS ${page_sources} tsconfig.json package-lock.json
  COMMENT "Bundling the HTML report's page"
  VERBATIM)

target_sources(warpsight_page PRIVATE ${bundle})
set_source_files_properties(embed.cc PROPERTIES OBJECT_DEPENDS "${bundle}")
target_compile_definitions(warpsight_page PRIVATE
  BUNDLE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}" PACKAGES_FOLDER="${WEB_PACKAGES}")
