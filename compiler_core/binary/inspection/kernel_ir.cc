#include "compiler_core/binary/inspection/kernel_ir.h"

#include <set>
#include <vector>

#include "compiler_core/binary/inspection/lane_values.h"
#include "compiler_core/binary/inspection/warp_rules.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/IPO/AlwaysInliner.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/InstSimplifyPass.h"
#include "llvm/Transforms/Scalar/SCCP.h"
#include "llvm/Transforms/Scalar/SROA.h"

namespace lockstep::engine::binary {
namespace {

using llvm::Function;

constexpr uint32_t kWideWarp = 64;
constexpr uint32_t kNarrowWarp = 32;

// The functions from which a warp function can be reached.
std::set<const Function*> CallersOfWarpFunctions(const llvm::Module& module) {
  std::vector<const Function*> open;
  for (const Function& function : module) {
    if (!WarpFunctionName(function).empty()) open.push_back(&function);
  }
  std::set<const Function*> callers;
  while (!open.empty()) {
    const Function* callee = open.back();
    open.pop_back();
    for (const llvm::User* user : callee->users()) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
      if (call != nullptr && callers.insert(call->getFunction()).second)
        open.push_back(call->getFunction());
    }
  }
  return callers;
}

void MakeOpaque(Function& function) {
  function.deleteBody();
  function.setComdat(nullptr);
}

void FixWarpSize(llvm::Module& module) {
  Function* size = module.getFunction("llvm.amdgcn.wavefrontsize");
  if (size == nullptr) return;
  for (llvm::User* call : size->users())
    call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), kWideWarp));
}

// Makes a function of the user's, or a small one of the vendor's, part of its callers.
void MakeInline(Function& function) {
  function.removeFnAttr(llvm::Attribute::NoInline);
  function.addFnAttr(llvm::Attribute::AlwaysInline);
  for (llvm::User* user : function.users()) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(user))
      call->removeFnAttr(llvm::Attribute::NoInline);
  }
}

// The passes are named in code, since a parser of pipelines would link every pass of LLVM.
void Simplify(llvm::Module& module) {
  llvm::LoopAnalysisManager of_loops;
  llvm::FunctionAnalysisManager of_functions;
  llvm::CGSCCAnalysisManager of_components;
  llvm::ModuleAnalysisManager of_modules;
  llvm::PassBuilder builder;
  builder.registerFunctionAnalyses(of_functions);
  builder.registerModuleAnalyses(of_modules);
  builder.crossRegisterProxies(of_loops, of_functions, of_components, of_modules);

  llvm::ModulePassManager passes;
  const auto for_each_function = [&](auto pass) {
    passes.addPass(llvm::createModuleToFunctionPassAdaptor(std::move(pass)));
  };
  passes.addPass(llvm::GlobalDCEPass());
  // This first round keeps the inlined copies small.
  for_each_function(llvm::SROAPass(llvm::SROAOptions::ModifyCFG));
  passes.addPass(llvm::AlwaysInlinerPass());
  for_each_function(llvm::SROAPass(llvm::SROAOptions::ModifyCFG));
  for_each_function(llvm::EarlyCSEPass());
  for_each_function(llvm::SCCPPass());
  for_each_function(llvm::InstSimplifyPass());
  passes.run(module, of_modules);
}

void ReadModule(llvm::Module& module, const std::map<std::string, KernelToRead>& kernels) {
  const std::set<const Function*> callers = CallersOfWarpFunctions(module);
  std::map<Function*, InspectedKernel*> wanted;
  WarpFunctions warp_functions;
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    function.removeFnAttr(llvm::Attribute::OptimizeNone);
    if (const auto kernel = kernels.find(function.getName().str()); kernel != kernels.end()) {
      const auto& [warp_size, max_threads, result] = kernel->second;
      // The attribute is "LEAST" or "LEAST,MOST".
      llvm::StringRef waves = function.getFnAttribute("amdgpu-waves-per-eu").getValueAsString();
      if (uint32_t least = 0; !waves.consumeInteger(10, least)) result->set_least_waves(least);
      if (warp_size == kWideWarp && max_threads > kNarrowWarp && callers.contains(&function)) {
        function.setLinkage(Function::ExternalLinkage);
        wanted[&function] = result;
      } else {
        MakeOpaque(function);
      }
    } else if (const std::string name = WarpFunctionName(function); !name.empty()) {
      warp_functions[function.getName().str()] = name;
      MakeOpaque(function);
    } else if (GivesIndex(function)) {
      MakeOpaque(function);
    } else {
      MakeInline(function);
    }
  }
  if (wanted.empty()) return;
  FixWarpSize(module);
  Simplify(module);
  for (const auto& [function, result] : wanted)
    FindWarpAssumptions(*function, warp_functions, *result);
}

}  // namespace

void ReadKernelIr(std::string_view bitcode, const std::map<std::string, KernelToRead>& kernels) {
  auto modules = llvm::expectedToOptional(llvm::getBitcodeModuleList({bitcode, "kernels"}));
  if (!modules) return;
  for (llvm::BitcodeModule& each : *modules) {
    llvm::LLVMContext context;
    if (const auto module = llvm::expectedToOptional(each.parseModule(context)))
      ReadModule(**module, kernels);
  }
}

}  // namespace lockstep::engine::binary
