// How each state is drawn, in lifecycle order. The mark and the word say what the colour says.
export const STATES = {
  racked: { tone: "idle", mark: "○", doing: "It is in its rack, and nothing has been done to it yet." },
  discovering: { tone: "busy", mark: "◔", doing: "Its BMC is read, and held to the inventory." },
  firmware: { tone: "busy", mark: "◔", doing: "Its firmware is brought to the target versions." },
  imaging: { tone: "busy", mark: "◑", doing: "It boots the service image." },
  burnin: { tone: "busy", mark: "◑", doing: "Its GPUs and links are tested under load." },
  wiping: { tone: "busy", mark: "◕", doing: "Every disk is erased and read back." },
  attesting: { tone: "busy", mark: "◕", doing: "It proves its firmware and the erase." },
  available: { tone: "free", mark: "✓", doing: "It is clean, attested and ready for a tenant." },
  deploying: { tone: "rented", mark: "▷", doing: "It is attested again, and gets its tenant's image." },
  allocated: { tone: "rented", mark: "▶", doing: "A tenant is using it." },
  draining: { tone: "out", mark: "▽", doing: "Its tenant is moving to a replacement." },
  maintenance: { tone: "out", mark: "◆", doing: "It is out of service until it is repaired." },
  quarantined: { tone: "bad", mark: "✕", doing: "It failed, and is kept from tenants." },
  rma: { tone: "out", mark: "↩", doing: "It is going back to its maker." },
};
