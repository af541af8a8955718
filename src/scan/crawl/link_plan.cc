#include "scan/crawl/link_plan.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "util/location.h"

namespace ckptdb::scan {
namespace {

// Rewrites `location` by the innermost link whose `from` end contains it.
std::string translate(const std::string& location, const std::vector<model::Link>& links,
                      std::string model::Link::* from, std::string model::Link::* to) {
  const model::Link* best = nullptr;
  for (const model::Link& link : links) {
    if (is_within(location, link.*from) && (best == nullptr || (link.*from).size() > (best->*from).size()))
      best = &link;
  }
  return best == nullptr ? location : best->*to + location.substr((best->*from).size());
}

}  // namespace

void LinkPlan::add_followed(const model::Link& link) {
  covered_.push_back(link.target);
  followed_.push_back(link);
}

void LinkPlan::offer(model::Link link) {
  const std::scoped_lock lock(mutex_);
  offered_.push_back(std::move(link));
}

std::vector<model::Link> LinkPlan::next_round() {
  std::vector<model::Link> offered = std::exchange(offered_, {});
  std::sort(offered.begin(), offered.end(), [](const model::Link& a, const model::Link& b) {
    return std::tie(a.target, a.location) < std::tie(b.target, b.location);
  });
  std::vector<model::Link> chosen;
  for (const model::Link& link : offered) {
    const auto covers = [&](const std::string& directory) { return is_within(link.target, directory); };
    if (is_within(root_, link.target) || std::any_of(covered_.begin(), covered_.end(), covers)) continue;
    add_followed(link);
    chosen.push_back(link);
  }
  return chosen;
}

bool LinkPlan::is_covered_elsewhere(const std::string& location) const {
  if (followed_.empty()) return false;
  const std::string real = translate(location, followed_, &model::Link::location, &model::Link::target);
  return real != location && std::find(covered_.begin(), covered_.end(), real) != covered_.end();
}

std::string LinkPlan::as_crawled(const std::string& real) const {
  return translate(real, followed_, &model::Link::target, &model::Link::location);
}

}  // namespace ckptdb::scan
