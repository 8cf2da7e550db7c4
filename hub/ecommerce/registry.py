"""The store client class of each e-commerce platform, by key."""

from hub.ecommerce.base import StoreClient
from hub.ecommerce.baselinker import BaseLinkerClient
from hub.ecommerce.prestashop import PrestaShopClient
from hub.ecommerce.shopify import ShopifyClient
from hub.ecommerce.woocommerce import WooCommerceClient

STORE_CLIENTS: dict[str, type[StoreClient]] = {
    client_class.key: client_class
    for client_class in (BaseLinkerClient, PrestaShopClient, ShopifyClient, WooCommerceClient)
}
