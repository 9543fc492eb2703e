#include "profile/libraries.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"

namespace warpsight::profile {
namespace {

// Each is a list of globs. Names that a user might well choose too, such as transpose_kernel, are left out.
struct KnownLibrary {
  std::string_view name;
  std::string_view namespaces;
  std::string_view functions;  // outside any namespace
  std::string_view mangled;    // on the whole name, for the types of its parameters
  std::string_view generated;  // only for names that are not mangled
};

constexpr std::string_view of_a_package = "an installed package";
constexpr auto header_libraries = std::to_array<std::string_view>({"CUB", "Thrust", "CUTLASS"});
constexpr auto known_libraries = std::to_array<KnownLibrary>({
    {"cuDNN", "cudnn* *_cudnn DSE xmma xmma_* conv2d_precomputed_* fmha_cw_*",
     "cudnn_generated* cudnn_infer_* cudnn_train_* *_[sh]cudnn_* *[0-9]cudnn_* *_5x_cudnn* sm[0-9]*_xmma_?prop_* "
     "sm[0-9]*_xmma_?grad_* implicit_convolve* "
     "explicit_convolve_?gemm precomputed_convolve_* convolve_common_engine* convolve*_engine dgrad_engine "
     "?grad_alg[01]_* fft[123]d_?2?_[0-9]* flip_filter pointwise_mult_and_sum_complex RNN_*ersist_* "
     "RNN_bidirectional_* RNN_copy_* RNN_handle* RNN_init_* RNN_skipInput* RNN*Rearrangement* "
     "RNNCopySeqLength persistRNN_* *_elementWise_[bf]p* LSTM_dgrad_* softmax_?w_small_kernel transposeWarp_kernel "
     "transposeBlock_kernel ampere_lstm* volta_lstm* fmha_?prop* fmha_dgrad* SbarGenBitMask* *_1C11* "
     "memcpy*WithTypeConversion op_tensor_kernel_* applyOutDropoutAndResidualKernel multiHeadAttnBackwardDataJoinHeads",
     "*[0-9]cudnn[A-Z]*Struct* *[0-9]cudnn*Mode_t* *[0-9]cudnnKernelDataType_t* *N5cudnn*"},
    {"cuBLAS", "cublas* *_cublas cutlass1x internal::gemvx internal::region_transform_*",
     "nvjet_* cublasLt* sm[0-9]*_xmma_* ampere_*gemm_*x*_[nt][nt]* turing_*gemm_*x*_[nt][nt]* "
     "volta_*gemm_*x*_[nt][nt]* magma_* ?gemm_largek* "
     "batch_gemm_kernel* gemm_kernel[12]x[12]_* cuds_symv* geqr*_batch_kernel* getr[fi]_[12]x[12] getr[fi]_panel "
     "getr[fi]_semiwarp kernel_trsm_l_mul32 laswp_kernel* syhemv[lu]_* symv_??_direct_kernel trsm_l[nt]_*kernel "
     "trsv_l[nt]_exec* dtrsv_init* rot*g_*kernel_ref offsetPointerArray_kernel transpose_readWrite_* kernel_minv_alpha",
     "*[0-9]cublas[A-Z]*Params* *[0-9]cublasGemv*"},
    {"cuSPARSE", "cusparse*",
     "cusparse* bsr*_core dbsr*_core bsri[cl]*0* bsrs[mv]2_* *_find_structure_zero csric0* csrilu0* csrsv2_* "
     "csr2*_core gebsr2csr_* csrgeam_* convert_CooToCsr_kernel convert_CsrToCoo_kernel pcrG* pcr*Kernel* crGlobal* "
     "crCopyMemoryGlobal_* g[pt]sv_[lq][ru]* spike_*_x_few tiled_diag_pivot_* stable_sort_by_key_*_* "
     "sort*_by_key_*_core "
     "sortI*_by_oneCTA prune_*_core ilu0_schur* ilu0_trsm_* ic0_schur* ic0_trsm_*"},
    {"cuRAND", "",
     "curand[A-Z]* gen_sequenced* gen_quasi* gen_mtgp cpy_mtgp MT19937_kernel mt19937_jump_ahead "
     "mt19937_scratch_convert generate_seed_pseudo"},
    {"cuFFT", "cufft dpVector* spVector* dpRadix* spRadix* ?pRealComplex",
     "regular_fft* vector_fft* vector_2d_fft prime_fft* composite_*_fft *_bluestein_fft mgpu_distribute_2D3D_* "
     "packR2C_kernel* unpackC2R_kernel* generate_chirp_signal",
     "*[0-9]kernel_arguments_t* *[0-9]real_complex_args_t*"},
    {"cuSOLVER", "cusolver* cudss",
     "cusolver* cuds_* pegasus* glu_* iglu* lapack_*_kernel laswp_* lacpy_kernel lacgv_kernel lascl_kernel larf[_bgt]* "
     "la[bt]rd_* lansy_* lasr_* *laed[0-9]_* xla[ns]*_kernel getrf[23]_* getrf_alg1_* getrf_mp_* getrf_pivot "
     "getf[24]_* "
     "getrf_schur getrf_square_cta getrf_trsm_* create_pivot_v2 ipiv_* xx*_set_info_ker copy_info_kernel "
     "potr[fs]Batch_* "
     "potrf_alg2_* potrf_cta_* potrf_*set_info potrf_syrk_* geqr2_* geqrf_copy_R_kernel gebal_* geb*d*_set_* "
     "ge[bh]d2_* "
     "org[qt][lr]_* orm[qt][lr]_* sytd2_* sytrd4_* syev*j_* syevd_* batchsyevj_* stedc_* steqr_ker gesvd[abjp]*_* "
     "*svd_*_32x16 svd_col_scale_kernel svd_music_kernel *column_rotate_batch* *row_rotate_batch_* *offA_* "
     "*FnrmA_stage[12] *colperm_kernel batch_eye_kernel batch_symmetrize_kernel batch_parallel_jacobi_* "
     "batch_trs[mv]_* "
     "csrqr* csrchol_* csrsv_by_columns_* ??csrsv2_* supernode_* gemv[cn]_template_kernel_* trtri_*",
     "*[0-9]getrf_*params_*"},
    {"NCCL", "nccl*", "nccl[A-Z]* oneRankReduce"},
    {"NVSHMEM", "nvshmem*", "nvshmemi_*"},
    {"NPP", "npp", "npp[is]_* ForEach*PixelNaive ForEachPixelByte* ForEachTupleByte*"},
    {"PyTorch", "at at_cuda_detail c10 c10d torch caffe2 pytorch_flash PyTorchMemEffAttention vision::ops",
     "elementwise_kernel_with_index fmha_cutlass[FB]_* randperm_handle_duplicate_keys_kernel indexing_backward_kernel*",
     "*_SoftMax_cu_*softmax_warp_*", "*_vectorized[248]_kernel"},
    {"TorchInductor", "", "", "",
     "triton_ triton_poi_* triton_red_* triton_per_* triton_tem_* triton_for_* triton_spl_* triton_mix_* triton_unk_* "
     "triton__[0-9]*"},
    {"XLA", "xla stream_executor jax tensorflow Eigen", "", "",
     "fusion fusion_[0-9]* loop_*fusion* input_*fusion* gemm_fusion* triton_gemm_* triton_softmax_computation* "
     "wrapped_* copy_fusion* sort_[0-9]*_[0-9]* redzone_checker*"},
    {"CuPy", "cupy", "cupy_* cupyx_*"},
    {"Numba", "numba"},
    {"FlashAttention", "", "", "*[0-9]Flash_?wd_kernel_traits*"},
    {"CUTLASS", "cutlass cutlass_* cute", "cutlass_[0-9]* cutlass_tensorop_* cutlass_simt_* cutlass3x_*"},
    {"CUB", "cub"},
    {"Thrust", "thrust"},
});

bool matches_any(std::string_view globs, const std::string& text) {
  return !globs.empty() && std::ranges::any_of(split(globs, ' '), [&](std::string_view glob) {
    return fnmatch(std::string(glob).c_str(), text.c_str(), 0) == 0;
  });
}

// The identifiers in a mangled name, in order. Libraries' names are often too long for the demangler.
std::vector<std::string> identifiers_in(std::string_view name, size_t most) {
  std::vector<std::string> identifiers;
  for (size_t at = 0; identifiers.size() < most && (at = name.find_first_of("123456789", at)) != name.npos;) {
    const size_t start = std::min(name.find_first_not_of("0123456789", at), name.size());
    const std::string_view identifier = name.substr(start, leading_number(name.substr(at)).value_or(0));
    if (!identifier.starts_with("_GLOBAL__N_") && !identifier.starts_with("_INTERNAL_"))
      identifiers.emplace_back(identifier);
    at = start + identifier.size();
  }
  return identifiers;
}

// The body of a for_each or a transform is its functor, and a lambda there is the caller's own.
bool runs_a_users_lambda(std::string_view library, const std::string& name) {
  return (library == "CUB" || library == "Thrust") &&
         matches_any("*8for_each* *9transform* *14__parallel_for*", name) && matches_any("*Ul*E_* *Ul*E[0-9]_*", name);
}

// Inductor writes its kernels to files that are named by a hash of 51 letters.
bool is_inductors_file(std::string_view file) {
  const std::string_view name = file.substr(file.rfind('/') + 1);
  return name.size() == 55 && name.starts_with('c') && name.ends_with(".py");
}

}  // namespace

std::string_view library_by_name(std::string_view name) {
  // Relocatable code puts its file's name before that of a static kernel.
  if (name.starts_with("__nv_static_")) name.remove_prefix(std::min(name.find("__Z") + 1, name.size()));
  const bool is_mangled = name.starts_with("_Z");
  const std::vector<std::string> parts = is_mangled ? identifiers_in(name, 2) : std::vector{std::string(name)};
  if (parts.empty()) return "";
  const std::string& first = parts.front();
  const size_t after = name.find(first) + first.size();
  const bool is_namespace =
      name.starts_with("_ZN") && after < name.size() && name[after] != 'I' && name[after] != 'E' && parts.size() == 2;
  const auto is_named_so = [&](const KnownLibrary& library) {
    if (is_namespace)
      return matches_any(library.namespaces, first) || matches_any(library.namespaces, first + "::" + parts.back());
    return matches_any(library.functions, first) || (!is_mangled && matches_any(library.generated, first));
  };
  const std::string whole(name);
  const auto is_mangled_so = [&](const KnownLibrary& library) { return matches_any(library.mangled, whole); };
  auto found = std::ranges::find_if(known_libraries, is_named_so);
  if (found == known_libraries.end() && is_mangled) found = std::ranges::find_if(known_libraries, is_mangled_so);
  return found == known_libraries.end() ? "" : found->name;
}

std::string_view library_of(const Kernel& kernel, const Profile& profile, const UserCode& user_code) {
  if (!kernel.is_cuda()) return "";
  const std::string_view named = library_by_name(kernel.name);
  std::set<std::string_view> files;
  for (const binary::InlineChain& chain : kernel.listing.locations) {
    for (const binary::SourceFrame& frame : chain) files.insert(frame.file);
  }
  if (files.empty()) return runs_a_users_lambda(named, kernel.name) ? "" : named;
  // A user's own Triton kernel is copied there too, but keeps its name.
  if (kernel.name.starts_with("triton_") && std::ranges::any_of(files, is_inductors_file)) return "TorchInductor";
  const auto is_the_users = [&](std::string_view file) {
    const std::string path(file);
    std::error_code unreadable;
    return user_code.contains(path) &&
           (named.empty() || profile.sources.contains(path) || std::filesystem::exists(path, unreadable));
  };
  if (std::ranges::any_of(files, is_the_users)) return "";
  return named.empty() ? of_a_package : named;
}

bool is_header_library(std::string_view library) { return std::ranges::count(header_libraries, library) != 0; }

bool is_library_file(std::string_view path) {
  return matches_any(
      "libcublas* libcudnn* libcusparse* libcusolver* libcufft* libcurand* libcutensor* libcutlass* libnccl* libnpp* "
      "libnvshmem* libtorch* xla_cuda_plugin*",
      std::string(path.substr(path.substr(0, path.find('(')).rfind('/') + 1)));
}

}  // namespace warpsight::profile
