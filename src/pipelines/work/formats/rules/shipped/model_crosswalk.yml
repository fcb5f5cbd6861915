"info:fedora/afmodel:Audio": Audio
"info:fedora/afmodel:Document": Document
"info:fedora/afmodel:Generic": Generic
"info:fedora/afmodel:Image": Image
"info:fedora/afmodel:Video": Video
"info:fedora/afmodel:GenericAsset": Generic
