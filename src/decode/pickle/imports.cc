#include "decode/pickle/imports.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "decode/pickle/opcodes.h"
#include "decode/pickle/values.h"
#include "util/text.h"
#include "util/utf8.h"
#include "util/words.h"

// The rules for what is allowed are those of torch/_weights_only_unpickler.py in PyTorch 2.10, after `import torch`.
namespace ckptdb::pickle {
namespace {

using model::Obstacle;

constexpr Names kTensorTypes =
    "BFloat16Tensor ByteTensor CharTensor DoubleTensor FloatTensor HalfTensor IntTensor LongTensor ShortTensor";
constexpr Names kDenseTypes =
    "FloatStorage BFloat16Storage BoolStorage ByteStorage CharStorage ComplexDoubleStorage ComplexFloatStorage "
    "DoubleStorage HalfStorage IntStorage LongStorage ShortStorage BoolTensor";

struct AllowedNames {
  Names modules;
  Names names;
};

constexpr auto kAllowed = std::to_array<AllowedNames>({
    {"torch torch.cuda", kDenseTypes},
    {"torch._utils",
     "_rebuild_tensor_v2 _rebuild_tensor _rebuild_tensor_v3 _rebuild_parameter _rebuild_parameter_with_state "
     "_rebuild_qtensor _rebuild_sparse_tensor _rebuild_meta_tensor_no_storage _rebuild_nested_tensor "
     "_rebuild_wrapper_subclass _rebuild_device_tensor_from_numpy _rebuild_device_tensor_from_cpu_tensor"},
    {"collections", "OrderedDict Counter"},
    {"builtins", "bytearray set complex"},
    {"_codecs", "encode"},
    {"torch torch.cuda torch.sparse torch.cuda.sparse", kTensorTypes},
    {"torch",
     "Size Tensor device QInt32Storage QInt8Storage QUInt2x4Storage QUInt4x2Storage QUInt8Storage "
     "bfloat16 bits16 bits1x8 bits2x4 bits4x2 bits8 bool complex128 complex32 complex64 float16 float32 float64 "
     "float4_e2m1fn_x2 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu "
     "int1 int2 int3 int4 int5 int6 int7 int8 int16 int32 int64 qint32 qint8 quint2x4 quint4x2 quint8 "
     "uint1 uint2 uint3 uint4 uint5 uint6 uint7 uint8 uint16 uint32 uint64 per_channel_affine "
     "per_channel_affine_float_qparams per_channel_symmetric per_tensor_affine per_tensor_symmetric"},
    {"torch._tensor", "_rebuild_from_type_v2"},
    {"torch.nn.parameter", "Parameter"},
    {"torch.serialization", "_get_layout"},
    {"torch.storage", "TypedStorage UntypedStorage"},
    {"torch.distributed._mesh_layout", "_MeshLayout"},
    {"torch.nested._internal.nested_tensor", "NestedTensor _rebuild_njt"},
});

constexpr Names kBlockedModules = "sys os posix nt";

// No such list is complete. `getattr` and `functools.partial` are left out, because ordinary checkpoints name them.
constexpr Names kRunners =
    "!os.get* !posix.get* !nt.get* !os.*_result !os.terminal_size os os.* posix posix.* nt.* sys sys.modules "
    "sys.settrace sys.setprofile sys.call_tracing sys.breakpointhook sys._getframe "
    "builtins.eval builtins.exec builtins.execfile builtins.compile builtins.__import__ builtins.apply "
    "builtins.breakpoint builtins.globals builtins.locals builtins.vars builtins.open builtins.file "
    "__builtins__* __globals__* __subclasses__* "
    "subprocess subprocess.* _posixsubprocess.* commands.get*output popen2.* pty.* platform.popen "
    "asyncio.subprocess.* asyncio.unix_events.* multiprocessing.util.spawnv_passfds webbrowser.* pydoc.* "
    "runpy.* importlib.import_module importlib.__import__ importlib.machinery.* importlib.util.* "
    "_frozen_importlib*.* imp.load_* _imp.* zipimport.* pkgutil.resolve_name pip.main pip._internal.* "
    "code.Interactive* code.interact code.compile_command codeop.* pdb.* bdb.* timeit.* cProfile.run* "
    "cProfile.Profile* profile.run* profile.Profile* trace.Trace* ctypes.*DLL ctypes.*dll* _ctypes.dlopen "
    "_ctypes.call_function marshal.load* pickle.load* pickle._load* pickle.*Unpickler _pickle.load* _pickle.Unpickler "
    "cPickle.load* shelve.open joblib.load joblib.numpy_pickle.load types.CodeType types.FunctionType "
    "dill.load* dill._dill.load* dill.*._create_code dill.*._create_function dill.*._import_module "
    "*cloudpickle*._make_function *cloudpickle*._make_skel_func *cloudpickle*.subimport "
    "numpy.load numpy.testing.*runstring numpy.f2py.* pandas.read_pickle pandas.io.pickle.read_pickle "
    "torch.load torch.serialization.load torch.hub.* torch.utils.cpp_extension.load* torch.utils.collect_env.run*";

// Protocol 2 writes the names that things had in Python 2.
using Renaming = std::pair<std::string_view, std::string_view>;
constexpr auto kOldNames = std::to_array<Renaming>({
    {"__builtin__.xrange", "builtins.range"},
    {"__builtin__.reduce", "functools.reduce"},
    {"__builtin__.intern", "sys.intern"},
    {"__builtin__.unichr", "builtins.chr"},
    {"__builtin__.unicode", "builtins.str"},
    {"__builtin__.basestring", "builtins.str"},
    {"__builtin__.long", "builtins.int"},
    {"itertools.izip", "builtins.zip"},
    {"itertools.imap", "builtins.map"},
    {"itertools.ifilter", "builtins.filter"},
    {"itertools.ifilterfalse", "itertools.filterfalse"},
    {"itertools.izip_longest", "itertools.zip_longest"},
    {"UserDict.IterableUserDict", "collections.UserDict"},
    {"exceptions.StandardError", "builtins.Exception"},
});
constexpr auto kOldModules = std::to_array<Renaming>({
    {"__builtin__", "builtins"},
    {"copy_reg", "copyreg"},
    {"Queue", "queue"},
    {"repr", "reprlib"},
    {"_abcoll", "collections.abc"},
    {"UserDict", "collections"},
    {"UserList", "collections"},
    {"UserString", "collections"},
    {"whichdb", "dbm"},
    {"StringIO", "io"},
    {"cStringIO", "io"},
});

std::string todays_name(Value global) {
  const std::string written = fmt::format("{}.{}", global.module(), global.name());
  if (const auto* old = std::ranges::find(kOldNames, written, &Renaming::first); old != kOldNames.end())
    return std::string(old->second);
  const auto* old = std::ranges::find(kOldModules, global.module(), &Renaming::first);
  return printable(old != kOldModules.end() ? fmt::format("{}.{}", old->second, global.name()) : written);
}

bool is_allowed_name(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return std::ranges::any_of(kAllowed, [&](const AllowedNames& row) {
    return row.modules.has(name.substr(0, dot)) && row.names.has(name.substr(dot + 1));
  });
}

// A module's attributes include the modules that it imports, as in the module `glob` with the name `os.system`.
bool is_runner(std::string_view whole, std::string_view attributes) {
  constexpr int kMostAttributes = 16;
  if (kRunners.has(whole)) return true;
  for (int i = 0; i < kMostAttributes; ++i) {
    if (kRunners.has(attributes)) return true;
    if (!contains(attributes, ".")) return false;
    attributes.remove_prefix(attributes.find('.') + 1);
  }
  return true;
}

bool uses_only_restricted_opcodes(OpcodeSet used) {
  using enum Opcode;
  for (const Opcode known :
       {proto,   stop,       global,     newobj,    reduce,      build,       binpersid,      mark,    append,
        appends, setitem,    setitems,   tuple,     tuple1,      tuple2,      tuple3,         none,    newfalse,
        newtrue, empty_list, empty_dict, empty_set, binint,      empty_tuple, binint1,        binint2, binfloat,
        long1,   binunicode, binput,     binget,    long_binput, long_binget, short_binstring}) {
    used[static_cast<std::uint8_t>(known)] = false;
  }
  return std::ranges::count(used, true) == 0;
}

// The restricted loader fills no subclass of dict or list, such as a defaultdict, except for these two.
bool is_filled_subclass(Value object) {
  const Value type = object.callable();
  const bool is_known = type.module() == "collections" && is_one_of(type.name(), {"OrderedDict", "Counter"});
  return object.elements().exists() || (object.entries().exists() && !is_known);
}

bool holds_only_a_storage(Value payload) {
  constexpr int kPicklesInLegacyForm = 5;
  RangedReader input{Buffer(kept_bytes(payload))};
  Pickle inner;
  for (int i = 0; i < kPicklesInLegacyForm; ++i) {
    inner = read_pickle(input, inner.end);
    const auto is_allowed = [&](Ref ref) { return is_allowed_name(todays_name({inner.document, ref})); };
    if (inner.error || !std::ranges::all_of(inner.globals, is_allowed)) return false;
  }
  return true;
}

void add_global(Value global, FileImports& imports) {
  if (!global.has_plain_name()) return imports.mark_unknown("It names something in a way that only running it shows");
  std::string name = todays_name(global);
  std::map<std::string, bool>& known = imports.all.is_allowed;
  if (known.contains(name)) return;
  if (known.size() == kMostImports) return imports.mark_unknown("It names more than 4,096 classes and functions");
  const bool is_allowed = is_allowed_name(name);
  if (!is_allowed && is_runner(name, global.name())) imports.runners.insert(name);
  if (kBlockedModules.has(global.module())) imports.all.add(Obstacle::blocked_module);
  known.emplace(std::move(name), is_allowed);
}

}  // namespace

void FileImports::add(const Pickle& pickle) {
  const Document& document = pickle.document;
  for (const Ref ref : pickle.globals) add_global({document, ref}, *this);
  if (pickle.error) return stop_at(*pickle.error);
  if (!uses_only_restricted_opcodes(pickle.opcodes)) all.add(Obstacle::opcode);

  const bool has_inner_pickles = all.is_allowed.contains("torch.storage._load_from_bytes");
  for (Ref ref = 0; ref < document.nodes.size(); ++ref) {
    if (document.nodes[ref].kind != Kind::object) continue;
    const Value object(document, ref);
    if (is_filled_subclass(object)) all.add(Obstacle::container);
    if (has_inner_pickles && why_unknown.empty() && object.callable().name() == kLoadsInnerPickle &&
        !holds_only_a_storage(object.arguments().at(0))) {
      mark_unknown("It passes torch.storage._load_from_bytes a pickle that is more than a storage");
    }
  }
}

void FileImports::stop_at(const Error& error) {
  all.add(Obstacle::unread);
  if (error.cause == Cause::corrupt || error.cause == Cause::limit || error.cause == Cause::unsupported)
    mark_unknown("Its pickle could not be read to the end");
}

void FileImports::mark_unknown(std::string_view why) {
  all.add(Obstacle::unread);
  if (why_unknown.empty()) why_unknown = why;
}

}  // namespace ckptdb::pickle
