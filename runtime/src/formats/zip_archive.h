#pragma once

#include <wick/storage.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

struct zip;

namespace wick {

/// Reads an archive in memory that outlives it.
class ZipReader {
 public:
  explicit ZipReader(std::string_view contents);

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  /// An entry's bytes. All that are read together may not be far larger than the archive.
  std::shared_ptr<Storage> read(const std::string& name);
  /// Only makes room for them; `read_promised` then fills all such storages, on several threads.
  std::shared_ptr<Storage> promise(const std::string& name);
  /// One of those threads first does `meanwhile`, which must use neither the reader nor those bytes.
  void read_promised(const std::function<void()>& meanwhile);

 private:
  struct Entry {
    std::string name;
    std::uint64_t index;
    bool has_checksum;  ///< PyTorch can be told to leave it at zero
    std::shared_ptr<Storage> bytes;
  };

  Entry make_room(const std::string& name);
  static void fill(zip* archive, const Entry& entry);

  std::string_view contents_;
  std::shared_ptr<zip> archive_;
  std::uint64_t budget_;
  std::vector<Entry> promised_;
};

using ZipEntry = std::pair<std::string, std::span<const std::byte>>;
/// Writes the entries uncompressed, and atomically.
void write_zip(const std::filesystem::path& path, const std::vector<ZipEntry>& entries);

}  // namespace wick
