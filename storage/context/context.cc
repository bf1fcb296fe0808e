#include "ixform/storage/context.h"

#include <algorithm>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/context/executor.h"

namespace ixform {

using internal::ContextState;

namespace {

constexpr Index kPartlyUsedBytes = Index{32} << 20;
constexpr Index kIndexBytes = Index{32} << 20;

std::shared_ptr<internal::Executor> MakeExecutor(const ContextState& state) {
  return std::make_shared<internal::Executor>(state.threads, state.bytes_in_flight);
}

}  // namespace

Context::Context() {
  static const auto* const defaults = new std::shared_ptr<const ContextState>([] {
    auto state = std::make_shared<ContextState>();
    state->codecs = internal::BuiltinCodecs();
    state->threads = internal::CountCores();
    state->executor = MakeExecutor(*state);
    state->partly_used_chunks = std::make_shared<internal::ChunkCache>(kPartlyUsedBytes);
    state->indices = std::make_shared<internal::ChunkCache>(kIndexBytes);
    return state;
  }());
  state_ = *defaults;
}

ContextState& Context::Edit() {
  const auto copy = std::make_shared<ContextState>(*state_);
  state_ = copy;
  return *copy;
}

void Context::AddCodec(const std::string& name, CodecFactory factory) {
  Edit().codecs[name].factory = std::move(factory);
}
void Context::AddStore(const std::string& url_scheme, StoreOpener opener) {
  Edit().stores[url_scheme] = std::move(opener);
}
void Context::AddFormat(const std::string& name, FileFormat format) {
  Edit().formats[name] = std::move(format);
}

int Context::threads() const { return state_->threads; }
void Context::set_threads(int threads) {
  ContextState& state = Edit();
  state.threads = std::clamp(threads, 1, 1024);
  state.executor = MakeExecutor(state);
}

Index Context::bytes_in_flight() const { return state_->bytes_in_flight; }
void Context::set_bytes_in_flight(Index bytes) {
  ContextState& state = Edit();
  state.bytes_in_flight = bytes;
  state.executor = MakeExecutor(state);
}

void Context::set_cache_bytes(Index bytes) {
  Edit().cache = bytes > 0 ? std::make_shared<internal::ChunkCache>(bytes) : nullptr;
}

const std::vector<std::string>& Context::trusted() const { return state_->trusted; }
void Context::set_trusted(std::vector<std::string> places) { Edit().trusted = std::move(places); }

}  // namespace ixform
