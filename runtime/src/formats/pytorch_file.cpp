// The two containers in which `torch.save` puts a pickle and its storages.

#include <wick/file.h>
#include <wick/internal/check.h>
#include <wick/internal/naming_file.h>
#include <wick/pytorch_file.h>

#include <cstring>

#include "pickle/heap.h"
#include "zip_archive.h"

namespace wick {
namespace {

using pickle::Node;
using pickle::Value;

constexpr std::string_view kZipSignature = "PK\x03\x04";

/// Its first pickle is a magic number, which a frame precedes from protocol 4 on.
bool is_legacy(std::string_view contents) {
  return contents.starts_with('\x80') &&
         contents.substr(0, 19).find("\x8a\x0a\x6c\xfc\x9c\x46") != std::string_view::npos;
}

/// Turns persistent ids into storages, one for each key.
class Storages {
 public:
  using Provide = std::function<std::shared_ptr<Storage>(const std::string& key, std::int64_t bytes)>;
  explicit Storages(Provide provide) : provide_(std::move(provide)) {}

  Value parse(std::string_view& data) {
    return pickle::parse(data, heap_, [this](const Value& id) { return resolve(id.items()); });
  }
  const std::map<std::string, Node*>& by_key() const { return by_key_; }
  Storage& memory_of(const Node* storage) const { return *heap_->memory.at(storage); }

 private:
  /// From "storage", its class, its key, its device and its number of elements.
  Node* resolve(const std::vector<Value>& id) {
    // The older format keeps the source of a module's class this way.
    if (id.size() > 1 && id[0].text() == "module") return &id[1].node();
    check(id.size() >= 5 && id[0].text() == "storage", "damaged: the pickle refers to something that is no storage");
    check(id.size() == 5 || id[5].is_none(), "it has views of storages, from before PyTorch 0.4; save it again");
    const std::int64_t elements = id[4].integer();
    check(elements >= 0 && elements < std::int64_t{1} << 56, "damaged: a storage claims {} elements", elements);
    Node*& storage = by_key_[id[2].text()];
    if (storage == nullptr)
      storage = heap_->storage(&id[1].node(), elements, provide_(id[2].text(), elements * element_size(id[1].node())));
    return storage;
  }

  Provide provide_;
  std::shared_ptr<pickle::Heap> heap_ = std::make_shared<pickle::Heap>();
  std::map<std::string, Node*> by_key_;
};

std::string_view text_of(const Storage& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(bytes.bytes())};
}

/// The folder in which all entries lie. It has the name that the file was first saved under.
std::string root_folder(const ZipReader& archive) {
  const std::vector<std::string> names = archive.names();
  for (const std::string& name : names) {
    std::string folder = name.substr(0, name.find('/') + 1);
    check(name != folder + "constants.pkl",
          "it is a TorchScript archive, not a checkpoint; save the model's state_dict() with torch.save");
    check(name != folder + "archive_format",
          "it is a program from torch.export, not a checkpoint; save the model's state_dict() with torch.save");
  }
  for (const std::string& name : names) {
    std::string folder = name.substr(0, name.find('/') + 1);
    if (name == folder + "data.pkl") return folder;
  }
  fail("it is a zip archive of other files, such as '{:.200}', not a checkpoint; unpack it first",
       names.empty() ? "" : names[0]);
}

Value parse_zip(std::string_view contents) {
  ZipReader archive(contents);
  const std::string root = root_folder(archive);
  check(!archive.contains(root + "byteorder") || text_of(*archive.read(root + "byteorder")) == "little",
        "it comes from a big-endian machine; load it in PyTorch on this one and save it again");
  const std::shared_ptr<Storage> pickled = archive.read(root + "data.pkl");
  const std::string folder = root + "data/";
  std::map<std::string, std::shared_ptr<Storage>> entries;
  for (const std::string& name : archive.names()) {
    if (name.starts_with(folder)) entries[name.substr(folder.size())] = archive.promise(name);
  }
  Storages storages([&](const std::string& key, std::int64_t bytes) {
    const auto entry = entries.find(key);
    check(entry != entries.end(), "damaged: the archive lacks '{:.200}{:.60}'", folder, key);
    check(entry->second->bytes() == bytes, "damaged: storage '{:.60}' has {} bytes, not {}", key,
          entry->second->bytes(), bytes);
    return entry->second;
  });
  std::string_view data = text_of(*pickled);
  std::optional<Value> checkpoint;
  archive.read_promised([&] { checkpoint = storages.parse(data); });
  return checkpoint.value();
}

/// Five pickles: the magic number, a version, facts about the machine, the value, and the order of its storages. Then
/// each storage's length and data.
Value parse_legacy(std::string_view data) {
  const auto check_present = [](bool holds) {
    check(holds, "truncated: the file ends within its tensors; download or copy it again");
  };
  std::size_t unclaimed = data.size();
  Storages storages([&](const std::string& /*key*/, std::int64_t bytes) {
    check_present(static_cast<std::size_t>(bytes) <= unclaimed);
    unclaimed -= bytes;
    return std::make_shared<Storage>(bytes, Device::cpu());
  });
  for (int header = 0; header < 3; ++header) storages.parse(data);
  Value root = storages.parse(data);
  const std::vector<Value> keys = storages.parse(data).items();
  std::map<std::string, Node*> unread = storages.by_key();
  for (const Value& key : keys) {
    const auto storage = unread.extract(key.text());
    check(!storage.empty(), "damaged: it lists a storage that it does not use");
    Storage& memory = storages.memory_of(storage.mapped());
    std::int64_t elements = 0;
    check_present(data.size() >= sizeof elements + memory.bytes());
    std::memcpy(&elements, data.data(), sizeof elements);
    check(elements == storage.mapped()->integer, "damaged: storage '{:.60}' has the wrong length", key.text());
    std::copy_n(data.data() + sizeof elements, memory.bytes(), reinterpret_cast<char*>(memory.data()));
    memory.mark_written();
    data.remove_prefix(sizeof elements + memory.bytes());
  }
  check(unread.empty(), "damaged: it uses a storage that it does not hold");
  return root;
}

}  // namespace

bool is_pytorch_file(std::string_view contents) { return contents.starts_with(kZipSignature) || is_legacy(contents); }

Value parse_pytorch(std::string_view contents, std::string_view source) {
  return naming_file(source, [&] {
    if (contents.starts_with(kZipSignature)) return parse_zip(contents);
    const std::string_view other = recognise_file(contents);
    check(is_legacy(contents), "not a PyTorch checkpoint{}{}", other.empty() ? "" : ": it is ", other);
    return parse_legacy(contents);
  });
}

Value load_pytorch(const std::filesystem::path& path) { return parse_pytorch(MappedFile(path).text(), path.string()); }

void save_pytorch(const std::filesystem::path& path, const Value& value) {
  const pickle::Pickled pickled = naming_file(path, [&] { return pickle::write(value); });
  const auto bytes = [](std::string_view text) { return std::as_bytes(std::span(text)); };
  std::vector<ZipEntry> entries{{"archive/data.pkl", bytes(pickled.bytes)}, {"archive/byteorder", bytes("little")}};
  for (std::size_t key = 0; key < pickled.storages.size(); ++key)
    entries.emplace_back(fmt::format("archive/data/{}", key), bytes(text_of(*pickled.storages[key])));
  entries.emplace_back("archive/version", bytes("3\n"));
  write_zip(path, entries);
}

void save_pytorch(const std::filesystem::path& path, const NamedTensors& state) {
  const Value dict = Value::new_dict(true);
  std::vector<Node*>& items = dict.node().part(Node::assigned)->items;
  for (const auto& [key, tensor] : state) {
    check(tensor.defined() && tensor.has_data(), "{}: tensor '{}' has no data to save", path.string(), key);
    items.insert(items.end(), {&dict.make(key).node(), &dict.make(tensor).node()});
  }
  save_pytorch(path, dict);
}

}  // namespace wick
