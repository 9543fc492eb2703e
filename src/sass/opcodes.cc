#include "sass/opcodes.h"

#include <array>
#include <unordered_map>

#include "base/text.h"

namespace warpsight::sass {
namespace {

struct Group {
  Opcode opcode;
  std::string_view names;
};

constexpr bool fixed = true;
constexpr bool variable = false;

constexpr auto groups = std::to_array<Group>({
    {{"fp16", Shape::plain, fixed}, "HADD2 HADD2_32I HFMA2 HFMA2_32I HMUL2 HMUL2_32I HMNMX2 HSET2 VHMNMX"},
    {{"fp16", Shape::compare, fixed}, "HSETP2"},
    {{"fp32", Shape::plain, fixed},
     "FADD FADD32I FFMA FFMA32I FMUL FMUL32I FMNMX FMNMX3 FSEL FSET FSWZADD FHADD FHFMA FADD2 FFMA2 FMUL2"},
    {{"fp32", Shape::compare, fixed}, "FSETP"},
    {{"fp32", Shape::compare, variable}, "FCHK"},
    {{"fp64", Shape::wide, variable}, "DADD DFMA DMUL DMNMX"},
    {{"fp64", Shape::compare, variable}, "DSETP"},
    {{"special_function", Shape::narrow, variable}, "MUFU"},
    {{"tensor", Shape::matrix, fixed}, "HMMA IMMA QMMA"},
    {{"tensor", Shape::matrix, variable}, "DMMA"},
    {{"tensor", Shape::warpgroup_matrix, variable}, "HGMMA IGMMA QGMMA BGMMA"},
    {{"tensor", Shape::unknown, variable}, "BMMA OMMA UTCHMMA UTCIMMA UTCQMMA UTCOMMA UTCCP UTCSHIFT LDTM STTM"},
    {{"integer", Shape::plain, fixed},
     "IABS IADD IADD3 IADD32I IMNMX IMUL32I ISCADD LEA LOP LOP3 LOP32I BMSK SGXT VABSDIFF VABSDIFF4 VIADD "
     "VIADDMNMX VIMNMX VIMNMX3 IDP"},
    {{"integer", Shape::narrow, fixed}, "SHF SHL SHR"},
    {{"integer", Shape::multiply, fixed}, "IMAD IMUL"},
    {{"integer", Shape::plain, variable}, "POPC FLO BREV"},
    {{"integer", Shape::compare, fixed}, "ISETP"},
    {{"conversion", Shape::conversion, variable}, "F2F F2I I2F FRND"},
    {{"conversion", Shape::narrow, fixed}, "F2FP F2IP I2FP I2I I2IP"},
    {{"move", Shape::plain, fixed}, "MOV MOV32I SEL PRMT CS2R LEPC"},
    {{"move", Shape::plain, variable}, "S2R MOVM"},
    {{"predicate", Shape::compare, fixed}, "PLOP3 PSETP"},
    {{"predicate", Shape::plain, fixed}, "P2R R2P"},
    {{"warp", Shape::plain, fixed}, "VOTE VOTEU ELECT"},
    {{"warp", Shape::plain, variable}, "SHFL MATCH REDUX CREDUX"},
    {{"uniform", Shape::plain, fixed},
     "UIADD3 UIABS UIMNMX ULEA ULOP ULOP3 ULOP32I UMOV USEL UPRMT UPOPC UFLO UBREV UBMSK USGXT UVIADD UVIMNMX "
     "UFADD UFFMA UFMUL UFMNMX UFSEL UFSET UP2UR UR2UP CS2UR"},
    {{"uniform", Shape::narrow, fixed}, "USHF USHL USHR UF2FP UF2IP UI2FP UI2I UI2IP"},
    {{"uniform", Shape::multiply, fixed}, "UIMAD"},
    {{"uniform", Shape::compare, fixed}, "UISETP UFSETP UPLOP3 UPSETP"},
    {{"uniform", Shape::conversion, variable}, "UF2F UF2I UI2F UFRND"},
    {{"uniform", Shape::plain, variable}, "R2UR S2UR"},
    {{"global_memory", Shape::load, variable}, "LDG"},
    {{"global_memory", Shape::store, variable}, "STG"},
    {{"generic_memory", Shape::load, variable}, "LD"},
    {{"generic_memory", Shape::store, variable}, "ST"},
    {{"shared_memory", Shape::load, variable}, "LDS LDSM"},
    {{"shared_memory", Shape::store, variable}, "STS STSM STAS"},
    {{"local_memory", Shape::load, variable}, "LDL"},
    {{"local_memory", Shape::store, variable}, "STL"},
    {{"constant_memory", Shape::load, variable}, "LDC LDCU"},
    {{"constant_memory", Shape::load, fixed}, "ULDC"},
    {{"async_copy", Shape::store, variable}, "LDGSTS"},
    {{"async_copy", Shape::unknown, variable},
     "UTMALDG UTMASTG UTMAREDG UTMAPF UTMACCTL UTMACMDFLUSH UBLKCP UBLKPF UBLKRED"},
    {{"atomic", Shape::load, variable}, "ATOM ATOMG ATOMS"},
    {{"atomic", Shape::store, variable}, "RED REDG REDAS"},
    {{"texture", Shape::texture, variable}, "TEX TLD TLD4 TMML TXD TXQ SULD SUST SUATOM SURED"},
    {{"control", Shape::no_result, fixed},
     "BRA BRX BRXU JMP JMX JMXU CALL RET EXIT BSSY BSYNC BREAK BPT KILL YIELD NANOSLEEP ENDCOLLECTIVE"},
    {{"control", Shape::plain, variable}, "BMOV"},
    {{"synchronization", Shape::no_result, fixed}, "WARPSYNC WARPGROUP DEPBAR LDGDEPBAR ACQBULK PREEXIT"},
    {{"synchronization", Shape::no_result, variable},
     "BAR MEMBAR ERRBAR CGAERRBAR FENCE CCTL CCTLL UCGABAR_ARV UCGABAR_WAIT ARRIVES"},
    {{"synchronization", Shape::plain, variable}, "B2R"},
    {{"synchronization", Shape::load, variable}, "SYNCS"},
    {{"synchronization", Shape::unknown, variable}, "UTCBAR UTCATOMSWS"},
    {{"other", Shape::no_result, fixed}, "NOP PMTRIG USETSHMSZ"},
    {{"other", Shape::compare, variable}, "USETMAXREG"},
    {{"other", Shape::plain, variable}, "QSPC"},
});

}  // namespace

Opcode look_up_opcode(std::string_view name) {
  static const auto table = [] {
    std::unordered_map<std::string_view, Opcode> opcodes;
    for (const Group& group : groups) {
      for (const std::string_view member : split(group.names, ' ')) opcodes[member] = group.opcode;
    }
    return opcodes;
  }();
  const auto found = table.find(name);
  return found == table.end() ? Opcode() : found->second;
}

}  // namespace warpsight::sass
