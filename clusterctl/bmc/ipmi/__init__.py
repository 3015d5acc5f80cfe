"""IPMI over LAN, through FreeIPMI's ipmipower and ipmitool."""
