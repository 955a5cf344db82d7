// Runs a pickle's stack machine on inert values.

#include <wick/internal/check.h>

#include <charconv>
#include <cstring>

#include "heap.h"

namespace wick::pickle {
namespace {

class Parser {
 public:
  Parser(std::string_view& data, const std::shared_ptr<Heap>& heap, const std::function<Node*(const Value&)>& resolve)
      : data_(data), heap_(heap), resolve_(resolve) {}

  Node* run() {
    for (auto opcode = read<Opcode>(); opcode != Opcode::stop; opcode = read<Opcode>()) {
      if (!load_constant(opcode) && !load_container(opcode) && !load_object(opcode)) manage(opcode);
      check(stack_.size() + marks_.size() <= Heap::kMostValues, "the pickle has more than the limit of {} values",
            Heap::kMostValues);
    }
    return pop();
  }

 private:
  static void expect(bool holds, std::string_view problem) { check(holds, "damaged pickle: {}", problem); }

  std::string_view take(std::uint64_t size) {
    check(size <= data_.size(), "truncated: the pickle ends early; download or copy the file again");
    const std::string_view bytes = data_.substr(0, size);
    data_.remove_prefix(size);
    return bytes;
  }
  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view line() {
    const std::string_view text = take(data_.find('\n'));
    take(1);
    return text;
  }

  bool push(Node* node) {
    stack_.push_back(node);
    return true;
  }
  Node* top() const {
    expect(stack_.size() > (marks_.empty() ? 0 : marks_.back()), "an instruction lacks its operand");
    return stack_.back();
  }
  Node* pop() {
    Node* const node = top();
    stack_.pop_back();
    return node;
  }
  std::vector<Node*> pop(std::size_t count) {
    std::vector<Node*> nodes(count);
    while (count > 0) nodes[--count] = pop();
    return nodes;
  }
  std::vector<Node*> pop_to_mark() {
    expect(!marks_.empty(), "an instruction lacks its mark");
    std::vector<Node*> nodes = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return nodes;
  }

  template <class Length>
  bool push_string(Kind kind) {
    return push(heap_->add({.kind = kind, .text = std::string(take(read<Length>()))}));
  }

  /// In two's complement, lowest byte first.
  bool push_long(std::string_view bytes) {
    std::int64_t value = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    if (bytes.size() > sizeof value) return push(heap_->add({.kind = Kind::long_integer, .text = std::string(bytes)}));
    std::memcpy(&value, bytes.data(), bytes.size());
    return push(heap_->integer(value));
  }

  /// Python 2 spells out integers beyond 32 bits.
  bool push_decimal(std::string_view digits) {
    std::int64_t value = 0;
    expect(std::from_chars(digits.begin(), digits.end(), value).ec == std::errc(), "an integer has no digits");
    return push(heap_->integer(value));
  }

  bool load_constant(Opcode opcode) {
    switch (opcode) {
        // clang-format off
      case Opcode::none: return push(&heap_->none);
      case Opcode::newtrue:
      case Opcode::newfalse: return push(heap_->add({.kind = Kind::boolean, .integer = opcode == Opcode::newtrue ? 1 : 0}));
      case Opcode::binint: return push(heap_->integer(read<std::int32_t>()));
      case Opcode::binint1: return push(heap_->integer(read<std::uint8_t>()));
      case Opcode::binint2: return push(heap_->integer(read<std::uint16_t>()));
      case Opcode::long1: return push_long(take(read<std::uint8_t>()));
      case Opcode::long4: return push_long(take(read<std::uint32_t>()));
      case Opcode::text_int: return push_decimal(line());
      case Opcode::short_binstring:
      case Opcode::short_binunicode: return push_string<std::uint8_t>(Kind::text);
      case Opcode::binstring:
      case Opcode::binunicode: return push_string<std::uint32_t>(Kind::text);
      case Opcode::binunicode8: return push_string<std::uint64_t>(Kind::text);
      case Opcode::short_binbytes: return push_string<std::uint8_t>(Kind::bytes);
      case Opcode::binbytes: return push_string<std::uint32_t>(Kind::bytes);
      case Opcode::binbytes8: return push_string<std::uint64_t>(Kind::bytes);
      case Opcode::bytearray8: return push_string<std::uint64_t>(Kind::bytearray);
      // clang-format on
      case Opcode::binfloat:
        return push(heap_->add(
            {.kind = Kind::real, .integer = static_cast<std::int64_t>(__builtin_bswap64(read<std::uint64_t>()))}));
      default:
        return false;
    }
  }

  /// Adds to the container on top of the stack, or to the object there that is one.
  bool extend(Kind kind, const std::vector<Node*>& items) {
    Node* target = top();
    if (target->kind == Kind::object) {
      Node*& part = target->items[kind == Kind::dict ? Node::assigned : Node::appended];
      if (part == nullptr) part = heap_->add({kind});
      target = part;
    }
    expect(target->kind == kind && (kind != Kind::dict || items.size() % 2 == 0), "items do not fit their container");
    target->items.insert(target->items.end(), items.begin(), items.end());
    return true;
  }

  bool load_container(Opcode opcode) {
    switch (opcode) {
        // clang-format off
      case Opcode::empty_list: return push(heap_->add({Kind::list}));
      case Opcode::empty_dict: return push(heap_->add({Kind::dict}));
      case Opcode::empty_set: return push(heap_->add({Kind::set}));
      case Opcode::empty_tuple: return push(empty_tuple_);
      case Opcode::tuple1: return push(heap_->tuple(pop(1)));
      case Opcode::tuple2: return push(heap_->tuple(pop(2)));
      case Opcode::tuple3: return push(heap_->tuple(pop(3)));
      case Opcode::tuple: return push(heap_->tuple(pop_to_mark()));
      case Opcode::frozenset: return push(heap_->add({.kind = Kind::frozenset, .items = pop_to_mark()}));
      case Opcode::append: return extend(Kind::list, pop(1));
      case Opcode::appends: return extend(Kind::list, pop_to_mark());
      case Opcode::setitem: return extend(Kind::dict, pop(2));
      case Opcode::setitems: return extend(Kind::dict, pop_to_mark());
      case Opcode::additems: return extend(Kind::set, pop_to_mark());
      default: return false;
        // clang-format on
    }
  }

  bool push_object(Opcode construction) {
    Node* const keywords = construction == Opcode::newobj_ex ? pop() : nullptr;
    Node* const arguments = pop();
    Node* const callable = pop();
    expect(arguments->kind == Kind::tuple, "a call's arguments are no tuple");
    push(heap_->object(callable, arguments, construction));
    top()->items[Node::keywords] = keywords;
    // Python 2 passes an ordered dict its entries as a list of pairs.
    if (arguments->items.size() != 1 || arguments->items[0]->kind != Kind::list ||
        callable->text != "collections\nOrderedDict")
      return true;
    top()->items[Node::arguments] = heap_->tuple({});
    for (const Node* pair : std::exchange(arguments->items[0]->items, {})) {
      expect((pair->kind == Kind::list || pair->kind == Kind::tuple) && pair->items.size() == 2, "an entry is no pair");
      extend(Kind::dict, pair->items);
    }
    return true;
  }

  bool push_global(std::string_view module, std::string_view name) {
    constexpr std::size_t longest = 1000;
    expect(module.size() + name.size() <= longest, "a class has a name of over 1000 bytes");
    expect(module.find('\n') == std::string_view::npos && name.find('\n') == std::string_view::npos,
           "a class has a line break in its name");
    return push(heap_->global(module, name));
  }

  bool load_object(Opcode opcode) {
    switch (opcode) {
      case Opcode::global: {
        const std::string_view module = line();
        return push_global(module, line());
      }
      case Opcode::stack_global: {
        const std::vector<Node*> names = pop(2);
        return push_global(names[0]->text, names[1]->text);
      }
      case Opcode::reduce:
      case Opcode::newobj:
      case Opcode::newobj_ex:
        return push_object(opcode);
      case Opcode::build: {
        Node* const state = pop();
        expect(top()->kind == Kind::object, "a state is given to something that is no object");
        top()->items[Node::state] = state;
        return true;
      }
      case Opcode::binpersid:
        return push(resolve_(Value(heap_, pop())));
      default:
        return false;
    }
  }

  void remember(std::size_t index) {
    // Picklers number their values in order, from 0 or 1.
    expect(index <= memo_.size() + 1 && index < Heap::kMostValues, "a value's number is out of order");
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = top();
  }
  void recall(std::size_t index) {
    expect(index < memo_.size() && memo_[index] != nullptr, "it refers to a value that it has not defined");
    push(memo_[index]);
  }

  void manage(Opcode opcode) {
    switch (opcode) {
        // clang-format off
      case Opcode::proto: heap_->protocol = read<std::uint8_t>(); break;
      case Opcode::frame: read<std::uint64_t>(); break;
      case Opcode::mark: marks_.push_back(stack_.size()); break;
      case Opcode::pop: pop(); break;
      case Opcode::pop_mark: pop_to_mark(); break;
      case Opcode::binput: remember(read<std::uint8_t>()); break;
      case Opcode::long_binput: remember(read<std::uint32_t>()); break;
      case Opcode::memoize: remember(memo_.size()); break;
      case Opcode::binget: recall(read<std::uint8_t>()); break;
      case Opcode::long_binget: recall(read<std::uint32_t>()); break;
      // clang-format on
      default:
        fail("damaged pickle, or not one of protocols 2 to 5: it has the instruction 0x{:02x}",
             static_cast<int>(opcode));
    }
  }

  std::string_view& data_;
  const std::shared_ptr<Heap>& heap_;
  const std::function<Node*(const Value&)>& resolve_;
  Node* empty_tuple_ = heap_->tuple({});  ///< one for all, as in Python
  std::vector<Node*> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Node*> memo_;
};

}  // namespace

Value parse(std::string_view& data, const std::shared_ptr<Heap>& heap,
            const std::function<Node*(const Value& id)>& resolve) {
  return {heap, Parser(data, heap, resolve).run()};
}

}  // namespace wick::pickle
