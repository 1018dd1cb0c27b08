from store import service

from engine import tool

find_orders = tool(service.find_orders)
cancel_order = tool(service.cancel_order, writes=True)
refund = tool(service.refund, irreversible=True)
