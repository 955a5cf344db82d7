#include "zip_archive.h"

#include <wick/allocator.h>
#include <wick/file.h>
#include <wick/internal/check.h>
#include <wick/internal/mutex.h>
#include <wick/parallel.h>
#include <zip.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace wick {
namespace {

// Weights hardly compress, so these leave room for files that are mostly zeros.
constexpr std::uint64_t kLargestRatio = 16;
constexpr std::uint64_t kAlwaysAllowedBytes = 256 << 20;

struct ZipError : zip_error_t {
  ZipError() { zip_error_init(this); }
  ~ZipError() { zip_error_fini(this); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
};

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Source memory_source(std::string_view contents) {
  Source source(zip_source_buffer_create(contents.data(), contents.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  // Each entry's date goes through the C library's time zone, under a lock that ThreadSanitizer cannot see.
  static auto* const mutex = new Mutex;  // never destroyed: static destructors may load files
  const std::lock_guard lock(*mutex);
  ZipError error;
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  check(archive || zip_error_code_zip(&error) != ZIP_ER_NOZIP,
        "truncated: the zip archive lacks its end; download or copy the file again");
  if (!archive) fail("damaged zip archive: {}", zip_error_strerror(&error));
  zip_source_keep(source.get());  // the archive has taken the first reference
  return archive;
}

}  // namespace

ZipReader::ZipReader(std::string_view contents)
    : contents_(contents),
      archive_(open_archive(memory_source(contents), ZIP_RDONLY)),
      budget_(std::max(contents.size() * kLargestRatio, kAlwaysAllowedBytes)) {}

std::vector<std::string> ZipReader::names() const {
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive_.get(), i, 0)) names.emplace_back(name);
  }
  return names;
}

bool ZipReader::contains(const std::string& name) const {
  return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0;
}

ZipReader::Entry ZipReader::make_room(const std::string& name) {
  zip_stat_t entry;
  check(zip_stat(archive_.get(), name.c_str(), 0, &entry) == 0, "damaged: the archive lacks '{:.200}'", name);
  check(entry.size <= budget_, "the archive unpacks to more than {} times its size", kLargestRatio);
  budget_ -= entry.size;
  return {name, entry.index, entry.crc != 0,
          std::make_shared<Storage>(static_cast<std::int64_t>(entry.size), Device::cpu())};
}

void ZipReader::fill(zip* archive, const Entry& entry) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, entry.index, 0), zip_fclose);
  if (!file) fail("cannot read '{:.200}' in the archive: {}", entry.name, zip_strerror(archive));
  entry.bytes->mark_written();
  // Reading past the end compares the checksum.
  char surplus = 0;
  const bool is_whole = zip_fread(file.get(), entry.bytes->data(), entry.bytes->bytes()) == entry.bytes->bytes() &&
                        (!entry.has_checksum || zip_fread(file.get(), &surplus, 1) == 0);
  if (!is_whole)
    fail("damaged: '{:.200}' in the archive: {}; download or copy the file again", entry.name,
         zip_file_strerror(file.get()));
}

std::shared_ptr<Storage> ZipReader::read(const std::string& name) {
  const Entry entry = make_room(name);
  fill(archive_.get(), entry);
  return entry.bytes;
}

std::shared_ptr<Storage> ZipReader::promise(const std::string& name) {
  return promised_.emplace_back(make_room(name)).bytes;
}

void ZipReader::read_promised(const std::function<void()>& meanwhile) {
  const std::vector<Entry> entries = std::exchange(promised_, {});
  std::int64_t bytes = 0;
  for (const Entry& entry : entries) bytes += entry.bytes->bytes();
  // An archive serves one thread, so each helper opens its own, which is worth it for a share of this size.
  const std::int64_t least_share = (1 << 20) + 2048 * zip_get_num_entries(archive_.get(), 0);
  const auto threads = static_cast<int>(std::clamp<std::int64_t>(bytes / least_share, 1, get_num_threads()));
  std::vector<std::shared_ptr<zip>> archives(threads);
  archives[0] = archive_;
  parallel_for(threads, 1 + std::ssize(entries), [&](std::int64_t task, int worker) {
    if (task == 0) return meanwhile();
    if (!archives[worker]) archives[worker] = open_archive(memory_source(contents_), ZIP_RDONLY);
    fill(archives[worker].get(), entries[task - 1]);
  });
}

void write_zip(const std::filesystem::path& path, const std::vector<ZipEntry>& entries) {
  AtomicFile file(path);
  const Source packed = memory_source({});
  Archive archive = open_archive(packed, ZIP_TRUNCATE);
  const auto require = [&](bool holds) {
    if (!holds) fail("{}: cannot pack: {}", path.string(), zip_strerror(archive.get()));
  };
  std::size_t offset = 0;
  for (const auto& [name, bytes] : entries) {
    Source source = memory_source({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source.get(), 0);
    require(index >= 0);
    std::ignore = source.release();
    require(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
    // A field of zeros aligns the data, for readers that map the file. PyTorch gives it this id.
    constexpr zip_uint16_t padding_id = 0x4246;
    constexpr std::size_t fixed_header_bytes = 30 + 4;
    const std::array<zip_uint8_t, kAlignment> zeros{};
    offset += fixed_header_bytes + name.size();
    require(zip_file_extra_field_set(archive.get(), index, padding_id, ZIP_EXTRA_FIELD_NEW, zeros.data(),
                                     -offset % kAlignment, ZIP_FL_LOCAL) == 0);
    offset = bytes.size() % kAlignment;
  }
  require(zip_close(archive.get()) == 0);
  std::ignore = archive.release();

  check(zip_source_open(packed.get()) == 0, "{}: cannot pack", path.string());
  std::vector<std::byte> chunk(1 << 20);
  for (zip_int64_t size = 1; size != 0;) {
    size = zip_source_read(packed.get(), chunk.data(), chunk.size());
    check(size >= 0, "{}: cannot pack", path.string());
    file.write(std::span(chunk).first(size));
  }
  file.commit();
}

}  // namespace wick
