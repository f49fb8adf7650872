#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace lockstep::engine::llvm_probe {

// Numbers objects from 1 in the order in which they are met, so that a digest can hold the number
// instead of the address.
//
// This is a hash table with linear probing, whose slots hold indexes into `objects_`. It is
// refilled for every function after every pass, so Clear has to be cheap, and leaves the slots as
// they are. A stale slot is recognised because no object points back at it.
class Numbering {
 public:
  Numbering() : slots_(kFirstSlots) {}

  void Clear() { objects_.clear(); }

  // Returns the object's number, and assigns the next one if it has none.
  uint32_t Add(const void* object) {
    uint32_t& slot = slots_[Probe(object)];
    if (Holds(slot, object)) return slot;
    objects_.push_back({object, &slot});
    slot = objects_.size();
    if (objects_.size() * 4 > slots_.size()) Grow();
    return objects_.size();
  }

  // Zero if the object has no number.
  uint32_t Find(const void* object) const {
    const uint32_t slot = slots_[Probe(object)];
    return Holds(slot, object) ? slot : 0;
  }

  uint32_t size() const { return objects_.size(); }
  template <typename T>
  const T* Get(uint32_t number) const {
    return static_cast<const T*>(objects_[number - 1].address);
  }

 private:
  static constexpr size_t kFirstSlots = 4096;

  struct Object {
    const void* address;
    // A slot is in use only while the object that it names points back at it.
    const uint32_t* slot;
  };

  bool Holds(uint32_t number, const void* object) const {
    return number - 1 < objects_.size() && objects_[number - 1].address == object;
  }

  // The slot that holds the object, or else the free one where it belongs.
  size_t Probe(const void* object) const {
    const size_t mask = slots_.size() - 1;
    size_t index = (reinterpret_cast<uintptr_t>(object) * 0x9e3779b97f4a7c15U) >> 36;
    for (;; ++index) {
      const uint32_t& slot = slots_[index & mask];
      if (slot - 1 >= objects_.size()) return index & mask;
      const Object& held = objects_[slot - 1];
      if (held.slot != &slot || held.address == object) return index & mask;
    }
  }

  void Grow() {
    slots_.assign(slots_.size() * 2, 0);
    for (uint32_t number = 1; number <= objects_.size(); ++number) {
      uint32_t& slot = slots_[Probe(objects_[number - 1].address)];
      slot = number;
      objects_[number - 1].slot = &slot;
    }
  }

  std::vector<uint32_t> slots_;
  std::vector<Object> objects_;
};

}  // namespace lockstep::engine::llvm_probe
