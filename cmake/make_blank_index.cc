// Run by the build. It migrates an empty database, and writes the result as a C++ file that defines blank_index().
#include <fmt/format.h>
#include <fmt/os.h>

#include <exception>

#include "db/connection/schema.h"

std::span<const ckptdb::db::BlankPiece> ckptdb::db::blank_index() { return {}; }

int main(int argc, char** argv) try {
  using namespace ckptdb;
  if (argc != 2) throw Fatal("name the file to write");
  db::Connection index(":memory:", db::Access::read_write);
  index.execute(fmt::format("PRAGMA page_size = {}; PRAGMA secure_delete = ON; BEGIN", db::kPageBytes));
  db::migrate(index);
  index.execute("COMMIT; VACUUM");
  const std::string image = index.image();

  fmt::ostream out = fmt::output_file(argv[1]);
  out.print("#include \"db/connection/schema.h\"\n");
  out.print("std::span<const ckptdb::db::BlankPiece> ckptdb::db::blank_index() {{\n");
  out.print("  static constexpr BlankPiece kPieces[] = {{\n");
  const std::string gap(64, '\0');
  for (std::size_t start = 0; start < image.size();) {
    const std::size_t end = std::min(image.find(gap, start), image.size());
    out.print("    {{{}, {{\"", start);
    for (const unsigned char byte : image.substr(start, end - start)) out.print("\\{:o}", byte);
    out.print("\", {}}}}},\n", end - start);
    start = std::min(image.find_first_not_of('\0', end), image.size());
  }
  out.print("    {{{}, {{}}}}}};\n  return kPieces;\n}}\n", image.size());
  out.close();
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "cannot make the blank index: {}\n", error.what());
  return 1;
}
