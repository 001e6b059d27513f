/* A C++ service whose workers answer requests, and whose audit log is never trimmed. */
#include "cue.h"

#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

class AuditLog
{
    std::mutex lock;
    std::map<long, std::string> entries;

  public:
    FRAME void record(const std::string &request)
    {
        std::lock_guard<std::mutex> held(lock);
        entries.emplace(entries.size(), request);
    }
};

FRAME static size_t render(const std::string &request)
{
    return std::vector<std::string>(200, request).size();
}

int main()
{
    static AuditLog log;
    for (int worker = 0; worker < 4; worker++) {
        std::thread([] {
            for (std::string request(300, 'r'); render(request); usleep(1000))
                log.record(request);
        }).detach();
    }
    ready();
    pause();
}
