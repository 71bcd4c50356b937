"""A QEMU machine as one more host of the hall. Only its GPUs and its BMC are simulated."""
