// The examples that --help and the man page give. A test has the parser read each.
#include "cli/outline.h"

namespace warpsight::cli {

std::vector<Example> examples_of(const std::string& command) {
  const std::map<std::string, std::vector<Example>> examples = {
      {"",
       {{"See what works on this machine", "warpsight doctor"},
        {"Find out why a program's kernels are slow", "warpsight profile -- ./app"},
        {"Read the result in a browser", "warpsight report --format html -o report.html"},
        {"Get advice with no GPU", "warpsight inspect ./app"}}},
      {"profile",
       {{"Profile a program; nvcc's -lineinfo adds its source lines", "warpsight profile -- ./app input.bin"},
        {"Only some kernels, once they are warm",
         "warpsight profile --kernel 'gemm*' --launch-skip 10 -- python3 train.py"},
        {"Kernels that are launched only once", "warpsight profile --rerun -- ./app"},
        {"One profile for each rank", "mpirun -n 4 warpsight profile -o run.%r.wsp -- ./app"},
        {"Ten seconds of a server", "warpsight profile --delay 30 --duration 10 -- ./server"}}},
      {"report",
       {{"The newest profile in this folder", "warpsight report"},
        {"Some lines of a kernel, with their instructions", "warpsight report --kernel gemm --lines gemm.cu:40-60"},
        {"One page that opens offline", "warpsight report run.wsp --format html -o run.html"},
        {"The ranks of a job, merged", "warpsight report run.*.wsp"}}},
      {"inspect",
       {{"Advice for every kernel in a program", "warpsight inspect ./app"},
        {"One kernel's annotated code", "warpsight inspect ./app --kernel saxpy --instructions"},
        {"Registers and spills in a large library", "warpsight inspect libkernels.so --resources --format csv"},
        {"Fail a build", "warpsight inspect ./app --fail-on 'register-spill,registers>128'"}}},
      {"compare",
       {{"The newest two profiles in this folder", "warpsight compare"},
        {"What a change did to the code", "warpsight compare old/app new/app --instructions"},
        {"Fail a build that got worse", "warpsight compare baseline.json ./app --fail-on regression"}}},
      {"bench",
       {{"Two programs against each other", "warpsight bench './gemm-old 4096' './gemm-new 4096'"},
        {"Build and time a variant for each value",
         "warpsight bench -L STAGES 2,3,4 --setup 'make STAGES={STAGES} OUT={dir}' '{dir}/gemm'"}}},
      {"instrument",
       {{"A twin for your own loader, and what its counters hold",
         "warpsight instrument kernels.cubin -o twin.cubin --map counters.csv"}}},
      {"doctor",
       {{"Check the driver, the GPU, CUPTI and nvdisasm", "warpsight doctor"},
        {"The same for a script", "warpsight doctor --format json"}}},
      {"gpuscout",
       {{"Run a program, and write JSON for GPUscout-GUI", "warpsight gpuscout -e ./app -a '1024 8' -j"},
        {"Only read its code", "warpsight gpuscout -e ./app --dry_run"}}},
      {"instcount",
       {{"Count each instruction; the -- may be left out", "warpsight instcount ./app 1024"},
        {"Each launch apart, as JSON", "warpsight instcount --json-output ./app 1024"}}},
      {"completion",
       {{"In ~/.bashrc", "eval \"$(warpsight completion bash)\""},
        {"In ~/.zshrc, after compinit", "eval \"$(warpsight completion zsh)\""},
        {"In ~/.config/fish/config.fish", "warpsight completion fish | source"}}},
      {"help",
       {{"A command's options and examples", "warpsight help profile"},
        {"The whole manual, where it is not installed", "warpsight help --man | man -l -"}}}};
  return examples.at(command);
}

}  // namespace warpsight::cli
