// An OpenCode plugin that logs what reaches the model and what it does, subagents included. opencode.py reads the log.
import { appendFileSync } from "node:fs"

const LONGEST_WAIT_MS = 60_000
const logged = new Set()

function log(entry, key = JSON.stringify(entry)) {
  if (!logged.has(key)) appendFileSync(process.env.EVAL_OPENCODE_LOG, JSON.stringify(entry) + "\n")
  logged.add(key)
}

const hasEnded = (part) => part.type === "step-finish" || ["completed", "error"].includes(part.state?.status)

export const Log = async () => ({
  "experimental.chat.system.transform": async ({ model }, { system }) => {
    for (const given of system) log({ given, model: `${model.providerID}/${model.id}` })
  },
  "experimental.chat.messages.transform": async (_, { messages }) => {
    for (const { parts } of messages) {
      for (const part of parts) if (part.type === "tool" && hasEnded(part)) log({ returned: part }, `sent ${part.id}`)
    }
  },
  event: async ({ event: { type, properties } }) => {
    const { part, status } = properties
    if (type === "message.part.updated" && hasEnded(part)) log({ ended: part }, part.id)
    if (status?.type === "retry" && (status.attempt > 1 || status.next - Date.now() > LONGEST_WAIT_MS)) {
      log({ error: `the API kept failing: ${status.message}` })
      process.exit(1)
    }
  },
})
