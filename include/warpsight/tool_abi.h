/* What passes between warpsight and a tool that `warpsight profile --tool LIB.so` loads. It is plain C, so the two
 * need not share a compiler or a language. <warpsight/tool.h> puts a C++ layer over it; docs/tools.md is the manual.
 *
 * A tool states the version that it was built for, and works with that warpsight and every later one. A later version
 * only adds: constants, and members at the end of the structs that are not marked as fixed. Of a tool's structs,
 * warpsight reads the members that the tool's version has. Fill them with zeros before you set any member.
 *
 * No two calls of a tool overlap, but they come from different threads. All that a call is given lasts until it
 * returns, and warpsight copies all that it is given. Text is UTF-8. No text from warpsight is null, unless so stated.
 */
#ifndef WARPSIGHT_TOOL_ABI_H
#define WARPSIGHT_TOOL_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WARPSIGHT_TOOL_VERSION 2
#define WARPSIGHT_WARP_LANES 32U

/* The code */

enum { WARPSIGHT_GENERAL = 1, WARPSIGHT_UNIFORM, WARPSIGHT_PREDICATE, WARPSIGHT_UNIFORM_PREDICATE };

/* R4 is {WARPSIGHT_GENERAL, 4}. Each has 32 bits, or 1 for a predicate; a wider operand is several. Fixed. */
struct WarpsightRegister {
  uint32_t file;
  uint32_t number;
};

enum { WARPSIGHT_LOAD = 1, WARPSIGHT_STORE, WARPSIGHT_ATOMIC };
enum { WARPSIGHT_GLOBAL = 1, WARPSIGHT_SHARED, WARPSIGHT_LOCAL, WARPSIGHT_GENERIC, WARPSIGHT_CONSTANT };

/* One address in an instruction's operands. Fixed. */
struct WarpsightAccess {
  uint32_t kind;
  uint32_t space;
  uint32_t bytes; /* for each lane */
};

/* Lanes at one address are added up first; rows of a matrix; from global to shared memory. */
enum { WARPSIGHT_TALLY = WARPSIGHT_ATOMIC + 1, WARPSIGHT_MATRIX, WARPSIGHT_COPY };

/* How an access comes by its address. Fixed. */
struct WarpsightAddress {
  uint32_t form;  /* one of those three, or else the access's kind */
  uint32_t lanes; /* only the first so many give an address */
  int32_t offset; /* a constant, added to the base */
  /* A number for the part that is in registers: accesses that have the same one are in one block, and have the same
   * base in the same lanes. 0 if no lane ever makes the access. */
  uint32_t base;
};

/* Fixed. */
struct WarpsightFrame {
  const char* file;
  const char* function;
  uint32_t line;
};

/* Where lanes go after an instruction. */
enum {
  WARPSIGHT_NEXT = 1,
  WARPSIGHT_REGROUP,      /* to the next, but perhaps in other company */
  WARPSIGHT_BRANCH,       /* to one of its targets */
  WARPSIGHT_CALL,         /* likewise, and later back to the next */
  WARPSIGHT_FOREIGN_CALL, /* through code that is not in the kernel, and back to the next */
  WARPSIGHT_RETURN,
  WARPSIGHT_EXIT,
  WARPSIGHT_TRAP
};

/* An instruction's traits, a bit each. */
enum {
  WARPSIGHT_CONDITIONAL = 1,           /* some lanes may skip its transfer, and go on to the next */
  WARPSIGHT_KEEPS_WARP_WHOLE = 2,      /* all active lanes go the same way */
  WARPSIGHT_DECIDED_BY_PREDICATES = 4, /* they alone choose the lanes that take this branch or exit */
  WARPSIGHT_DECIDED_BY_GUARD = 8,      /* and its guard is the only one */
  WARPSIGHT_DIVERGENCE_COUNTABLE = 16, /* a branch that could part a warp, in a way that a probe can see */
  WARPSIGHT_NEVER_ON = 32,             /* its guard never holds */
  WARPSIGHT_COLLECTIVE = 64            /* in a stretch that may be run for lanes that wait at another, or by none */
};

struct WarpsightInstruction {
  uint32_t index;           /* in the kernel */
  uint32_t offset;          /* in bytes */
  uint32_t block;           /* an index */
  uint32_t line;            /* the innermost place in the user's code; 0 if it is not known */
  const char* file;         /* of that place, or empty */
  const char* function;     /* likewise */
  const char* text;         /* "@P0 LDG.E R2, desc[UR4][R2.64]" */
  const char* opcode;       /* "LDG" */
  const char* opcode_class; /* "global_memory", as in reports */
  /* By file and number. Both are empty where they are not known exactly, as for calls and textures. */
  const struct WarpsightRegister* reads;
  const struct WarpsightRegister* writes;
  const struct WarpsightAccess* accesses;
  uint32_t read_count;
  uint32_t write_count;
  uint32_t access_count;
  uint32_t transfer;
  uint32_t traits;
  /* A number for its guard, or 0 if that is constant. Instructions that have the same one are in one block, and act in
   * the same lanes; those that have its negative act in the others. */
  int32_t guard;
  const struct WarpsightAddress* addresses; /* one for each access */
  const struct WarpsightFrame* frames;      /* its place and the inlined calls that led there, the innermost first */
  const uint32_t* targets;                  /* indices of instructions */
  const char* precision;                    /* of its arithmetic: "fp32", "tensor_bf16", or empty */
  uint32_t operations;                      /* additions and multiplications for each lane */
  uint32_t frame_count;
  uint32_t target_count;
};

/* Instructions that are always issued together, by the same warps with the same lanes. */
struct WarpsightBlock {
  uint32_t first; /* an instruction's index */
  uint32_t end;   /* one past the last */
  uint32_t loop_depth;
  uint32_t successor_count;
  const uint32_t* successors;       /* indices of blocks */
  const uint32_t* local_successors; /* the same, but a call steps to its return address and a return leads nowhere */
  uint32_t local_successor_count;
  uint32_t loop; /* a number for its innermost loop, or 0 */
  uint32_t reachable;
  uint32_t starts_routine; /* the kernel, or a callee: lanes arrive here from no local predecessor */
  double frequency;        /* a guess at its runs for one run of the kernel's first block */
};

struct WarpsightKernel {
  const char* id;        /* as in reports: one for each name, architecture and code */
  const char* name;      /* as in the binary */
  const char* signature; /* demangled */
  const char* arch;      /* "sm_90" */
  const struct WarpsightInstruction* const* instructions;
  const struct WarpsightBlock* const* blocks;
  uint32_t instruction_count;
  uint32_t block_count;
  uint32_t registers;
  uint32_t calls_return; /* 0 if a callee can end the thread; then local successors follow calls and returns too */
};

/* Probes */

enum {
  WARPSIGHT_COUNT_WARPS = 1, /* times that a warp issued the instruction */
  WARPSIGHT_COUNT_LANES,     /* active lanes, summed over those */
  WARPSIGHT_COUNT_LANES_ON,  /* of those, the lanes in which its guard held */
  WARPSIGHT_COUNT_TAKEN,     /* lanes that took a branch */
  WARPSIGHT_COUNT_DIVERGENT, /* times that a branch parted a warp */
  WARPSIGHT_COUNT_WHERE,     /* of the lanes in which its guard held, those in which a register passed a test */
  WARPSIGHT_RECORD_REGISTER, /* a register's values, in a random sample of the issues */
  WARPSIGHT_RECORD_ADDRESS,  /* likewise an access's addresses: their low 32 bits */
  WARPSIGHT_RECORD_TIME,     /* each time that a warp came to the instruction */
  WARPSIGHT_RECORD_LIFETIME, /* each warp's start and end, whatever the instruction */
  /* As for an address, but without its offset, and in all lanes; it serves all accesses of a base */
  WARPSIGHT_RECORD_ADDRESS_BASE
};

enum {
  WARPSIGHT_EQUAL = 1,
  WARPSIGHT_NOT_EQUAL,
  WARPSIGHT_BELOW, /* these two as unsigned numbers */
  WARPSIGHT_AT_LEAST,
  WARPSIGHT_BELOW_SIGNED,
  WARPSIGHT_AT_LEAST_SIGNED
};

struct WarpsightProbe {
  uint32_t kind;
  uint32_t instruction; /* an index */
  uint32_t access;      /* for an address: an index into the instruction's accesses */
  /* A register is one that the instruction reads, and is looked at before it; or one that it writes, and after it. */
  struct WarpsightRegister reg;
  uint32_t after;
  /* The test: the register's bits that are in the mask, compared with the value. */
  uint32_t comparison;
  uint32_t mask;
  uint32_t value;
};

/* One issue of an instruction by one warp. Fixed. */
struct WarpsightSample {
  uint32_t lanes; /* a bit for each lane that has a value */
  uint32_t values[32];
  uint8_t spaces[32]; /* for an address: where it led, so never WARPSIGHT_GENERIC */
};

/* One warp at one place. Times are in nanoseconds from the start of the launch's first warp. Fixed. */
struct WarpsightPass {
  uint32_t launch; /* among those that were recorded, from 0 */
  uint32_t block;  /* x + gridDim.x * (y + gridDim.y * z) */
  uint32_t warp;   /* within the block */
  uint32_t sm;
  uint64_t ns; /* for a lifetime, the start */
  uint64_t warp_start_ns;
  uint64_t warp_end_ns;
};

/* Where on its multiprocessor a warp ran. Fixed. */
struct WarpsightSeat {
  uint32_t slot;      /* %warpid */
  uint32_t clock_khz; /* the multiprocessor's, in that launch; 0 if it was too short to tell */
};

/* A launch whose times were recorded. Each of the last three is 0 if it is not known. Fixed. */
struct WarpsightTimedLaunch {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t multiprocessors;
  uint32_t warps_per_sm;  /* the GPU's limit */
  uint32_t blocks_per_sm; /* that fit at once */
};

struct WarpsightResult {
  const char* missing;                /* null, or why there is no result; then only `probe` is set */
  const struct WarpsightProbe* probe; /* as it was asked for */
  uint64_t launches;                  /* those that the rest is of */
  uint64_t count;                     /* for a sample: the issues that it was drawn from */
  uint64_t out_of;                    /* for WARPSIGHT_COUNT_WHERE: the lanes that were tested */
  const struct WarpsightSample* samples;
  const struct WarpsightPass* passes; /* by launch, block, warp and time */
  uint64_t sample_count;
  uint64_t pass_count;
  uint64_t threads;                                  /* in those launches; 0 if not known, as for times */
  const struct WarpsightSeat* seats;                 /* one for each pass */
  const struct WarpsightTimedLaunch* timed_launches; /* for times: one for each launch */
  uint64_t timed_launch_count;
};

/* What a tool adds to the profile */

/* Figures of one name add up. A share does so in both of its parts, and is shown as their ratio. */
struct WarpsightFigure {
  const char* name;
  double value;
  double out_of; /* for a share */
  uint32_t is_share;
};

struct WarpsightFinding {
  const char* rule; /* a-z, 0-9 and hyphens; reports put the tool's name and a slash before it */
  const char* message;
  const char* fix; /* may be null */
  uint32_t instruction;
  uint32_t is_warning; /* otherwise a note */
};

/* The two sides */

/* A call that breaks the rules ends the tool with an error, as `fail` does, once the tool has returned. */
struct WarpsightHost {
  void* self; /* the first argument of each of these */
  void (*fail)(void* self, const char* message);
  /* During `plan`. Returns the index of the probe's result. */
  uint32_t (*ask)(void* self, const struct WarpsightProbe* probe);
  /* During `fold`. */
  void (*add_to_column)(void* self, uint32_t instruction, const struct WarpsightFigure* figure);
  void (*add_to_total)(void* self, const struct WarpsightFigure* figure);
  void (*add_finding)(void* self, const struct WarpsightFinding* finding);
};

/* Zeros leave the choice to warpsight and its command line. */
struct WarpsightLaunches {
  uint64_t skip;       /* as --launch-skip, unless that is given */
  uint64_t count;      /* as --launch-count, likewise */
  uint32_t every;      /* as --every-launch */
  uint32_t with_times; /* as --collect warps; times and lifetimes need it */
};

struct WarpsightTool {
  uint32_t version; /* WARPSIGHT_TOOL_VERSION */
  const char* name; /* a-z, 0-9 and hyphens */
  /* Once, before the program starts. May be null. */
  void (*start)(const struct WarpsightHost* host, struct WarpsightLaunches* launches);
  /* Once for each kernel. The program may be waiting. */
  void (*plan)(const struct WarpsightHost* host, const struct WarpsightKernel* kernel);
  /* Once for each kernel, after the program has ended; but not if it has probes and none of them has a result. */
  void (*fold)(const struct WarpsightHost* host, const struct WarpsightKernel* kernel,
               const struct WarpsightResult* const* results, uint32_t result_count);
};

/* The one function that a tool's library defines. */
__attribute__((visibility("default"))) const struct WarpsightTool* warpsight_tool(void);

#ifdef __cplusplus
}
#endif

#endif
