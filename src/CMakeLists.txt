add_library(ckptdb STATIC)
add_library(ckptdb::ckptdb ALIAS ckptdb)
target_link_libraries(ckptdb PRIVATE fmt::fmt Threads::Threads)

# A folder may include only those above it. tools/check-includes holds the exact rule.
ckptdb_module(util PkgConfig::xxhash)
ckptdb_module(model)
ckptdb_module(source)
ckptdb_module(storage)

target_compile_definitions(ckptdb_util PRIVATE $<$<BOOL:${CKPTDB_XXHASH_DISPATCH}>:CKPTDB_XXHASH_DISPATCH>)
