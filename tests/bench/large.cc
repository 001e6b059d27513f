// One unit of a large C++ program. names.mk links it many times over, each copy with its own code
// and debug information, so that the build takes one compilation.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <regex>
#include <set>
#include <sstream>
#include <unordered_map>
#include <vector>

extern "C" void add_unit(size_t (*work)());

namespace shop
{
template <typename Key> struct Ledger {
    std::map<Key, std::vector<std::shared_ptr<double>>> entries;
    std::unordered_map<Key, std::deque<int>> recent;

    size_t post(const std::vector<Key> &keys)
    {
        for (const Key &key : keys) {
            entries[key].push_back(std::make_shared<double>(1));
            recent[key].push_front(1);
        }
        std::vector<Key> sorted(keys);
        std::stable_sort(sorted.begin(), sorted.end(), std::greater<Key>());
        std::sort(sorted.begin(), sorted.end(), [](const Key &a, const Key &b) { return a < b; });
        return std::set<Key>(sorted.begin(), sorted.end()).size() + entries.size();
    }
};

static size_t work()
{
    std::mt19937 random(1);
    std::vector<long> numbers(200);
    std::generate(numbers.begin(), numbers.end(), [&] { return random() % 100; });
    std::vector<std::string> words;
    for (long number : numbers)
        words.push_back("item-" + std::to_string(number));
    std::regex pattern("[a-z]+-([1-4]\\d|7)");
    size_t matches = std::count_if(words.begin(), words.end(), [&](const std::string &word) {
        return std::regex_match(word, pattern);
    });
    return matches + Ledger<long>().post(numbers) + Ledger<std::string>().post(words);
}

static const bool is_added = (add_unit(work), true);
} // namespace shop
