/* The embedded agent. */
#include "prober/embed.h"

#include "prober/agent-stamp.h"

EMBED_FILE(agent_file, "prober/agent/ngxfuzz-agent.so")

GBytes *embedded_agent(void)
{
    return agent_file();
}
